"""Commands that erase, and that show the receipts."""

import codecs
from typing import BinaryIO

import click

from access.actors import command_line_actor
from access.errors import BadInput
from agentops.cli.options import filled
from agentops.cli.output import json_option, paragraphs, progress, report, section, table
from agentops.presenting.safeguards import erasure_json, receipt_json
from evidence.masking import MOST_CHARACTERS
from evidence.models import Erasure
from runs.describing import counted
from runs.retention import receipts, requests, text_erasure
from runs.retention.receipts import Receipt
from runs.views.excerpts import one_line

_LISTED = 200


@click.command()
@click.option("--text", type=filled, metavar="TEXT", help="Every copy of this text.")
@click.option("--text-file", type=click.File("rb"), help="The same, kept out of the shell's history; - for stdin.")
@click.option("--run", "run_id", type=filled, metavar="RUN", help="All evidence of a run and its family.")
@click.option("--evidence", "ref", type=filled, metavar="REF", help="One piece of evidence.")
@click.option("--reason", default="", help="It goes on the receipt.")
@click.option("--preview", is_flag=True, help="Only find the copies of the text.")
@json_option
def erase(
    text: str | None, text_file: BinaryIO | None, run_id: str | None, ref: str | None, reason: str, preview: bool
) -> None:
    """Erase a text everywhere, a run, or one piece of evidence. It cannot be undone."""
    if sum(map(bool, (text, text_file, run_id, ref))) != 1:
        raise click.UsageError("Give one of --text, --text-file, --run and --evidence.")
    actor, text = command_line_actor(), _read(text_file) if text_file else text
    if text is None:
        if preview:
            raise click.UsageError("--preview goes with a text.")
        erase_whole = requests.erase_run if run_id else requests.erase_evidence
        _print_receipt(erase_whole(actor, run_id or ref or "", reason))
    elif preview:
        found = text_erasure.find_copies(actor, text, progress("Blobs"))
        heading = f"Found in {counted(found.total, 'text')}. Nothing has been erased."
        report(receipt_json(found), paragraphs(heading, _reach(found)))
    else:
        _print_receipt(text_erasure.erase_text(actor, text, reason, progress("Blobs")))


def _read(file: BinaryIO) -> str:
    content = file.read(4 * MOST_CHARACTERS + 100)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig").strip()
    except UnicodeError:
        raise BadInput("The file is neither UTF-8 nor UTF-16, or is longer than a text to erase may be.") from None
    if len(text.splitlines()) > 1:
        raise BadInput("The file has several lines. For several texts, erase each; for one, put it on one line.")
    return text


@click.command()
@click.argument("uid", metavar="[ERASURE]", required=False)
@json_option
def erasures(uid: str | None) -> None:
    """List the latest erasures, or print the receipt of one."""
    actor = command_line_actor()
    if uid:
        _print_receipt(receipts.find_erasure(actor, uid))
        return
    listed = [erasure_json(erasure) for erasure in receipts.erasures(actor)[:_LISTED]]
    rows = []
    for one in listed:
        who, why = (
            one["by"] or f"policy {one['policy']}",
            one_line(one["reason"]) + " (unfinished)" * (not one["finished"]),
        )
        rows.append([one["id"], f"{one['at']:%Y-%m-%d %H:%M}", who, str(one["texts"]), why])
    report(listed, table([["ERASURE", "AT (UTC)", "BY", "TEXTS", "REASON"], *rows]) if rows else "Nothing is erased.")


def _print_receipt(erasure: Erasure) -> None:
    value, receipt = erasure_json(erasure), receipts.receipt_of(erasure)
    who = f"by {value['by']}: {one_line(erasure.reason)}" if erasure.by else f"under the policy {erasure.policy}"
    heading = f"Receipt {erasure.uid}: {counted(value['texts'], 'text')}, on {erasure.at:%Y-%m-%d %H:%M} UTC, {who}"
    unfinished = "It has not finished. If it was cut short, ask for it again." * (not value["finished"])
    report(value, paragraphs(heading, unfinished, _reach(receipt) if receipt else None))


def _reach(receipt: Receipt) -> str:
    places = {**dict(receipt.runs), "agents' files and definitions": receipt.in_agents, **receipt.elsewhere}
    return paragraphs(
        section("Where", (f"{place}: {count:,}" for place, count in places.items() if count)),
        section("Where it stays", receipt.exceptions),
        section("What it cannot do", receipt.limits),
    )
