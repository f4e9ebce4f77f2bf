"""Commands for the audit log, seals and bundles."""

from datetime import datetime
from pathlib import Path

import click

from access.actors import command_line_actor
from agentops.cli.output import json_option, print_bytes, report, table, wants_json
from evidence.files import new_file
from runs.audit import log, sealing
from runs.audit.exporting import export_bundle
from runs.audit.keys import signing_key
from runs.audit.signatures import public_hex
from runs.finding import find_run
from runs.views.excerpts import one_line

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command("audit")
@click.argument("words", nargs=-1)
@click.option("--person", default="", help="A username, an id, cli or system.")
@click.option("--action", default="", help="An action such as run.paused, or its noun.")
@click.option("--since", type=_DAY, help="The first day, in UTC.")
@click.option("--until", type=_DAY, help="The last day, in UTC.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@click.option("--export", "form", type=click.Choice(list(log.FORMATS)), help="Print every match, oldest first.")
@json_option
def audit_(
    words: tuple[str, ...],
    person: str,
    action: str,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    form: str | None,
) -> None:
    actor = command_line_actor()
    days = [day.date() if day else None for day in (since, until)]
    wanted = log.Wanted(" ".join(words), person, action, *days)
    if form:
        if wants_json():
            raise click.UsageError("Give --export or --json, not both.")
        print_bytes(log.export(actor, wanted, form))
        return
    found = log.described(list(log.search(actor, wanted)[:limit]))
    rows = [
        [one_line(str(row[name])) for name in ("number", "at", "name", "action", "subject", "reason")] for row in found
    ]
    heading = ["NUMBER", "TIME", "BY", "ACTION", "SUBJECT", "REASON"]
    report(found, table([heading, *rows]) if rows else "No entry matches.")


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@json_option
def seal(path: Path) -> None:
    """Sign the heads of all chains, into a new file or as the next seal in a folder. Keep it on another machine."""
    written, key = sealing.write_seal(command_line_actor(), path), public_hex(signing_key())
    report({"path": str(written), "public_key": key}, f"Wrote {written}, signed by the key {key}.")


@click.command()
@click.argument("run_id", metavar="RUN")
@click.option("--output", "-o", type=click.Path(path_type=Path), help="A new file. [default: RUN.zip]")
@json_option
def export(run_id: str, output: Path | None) -> None:
    """Write an audit bundle, which `verify` checks on any machine and `import` restores."""
    actor = command_line_actor()
    with new_file(path := output or Path(f"{find_run(actor, run_id).uid}.zip")) as file:
        manifest = export_bundle(actor, run_id, file)
    value = {"path": str(path), "runs": [run.uid for run in manifest.runs], "public_key": manifest.public_key}
    report(value, f"Wrote {path}, signed by the key {manifest.public_key}.")
