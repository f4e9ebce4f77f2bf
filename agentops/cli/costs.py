"""Commands that say where the money went."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, get_args

import click

from access.actors import command_line_actor
from agentops.cli.options import Function
from agentops.cli.output import json_option, note, paragraphs, print_bytes, report, section, table, wants_json
from agentops.presenting.costs import charge_json, signals_json
from runs.describing import counted, dollars
from runs.finding import find_run
from runs.insights.costs import counting, export, reports
from runs.insights.costs.charges import BOOKS, KINDS
from runs.insights.costs.levers import levers
from runs.insights.costs.misses import CAUSES
from runs.insights.costs.reports import CostFilter, Grouping, Spent
from runs.insights.costs.signals import SIGNALS, in_words, profiled
from runs.models import Run

_DAY = click.DateTime(["%Y-%m-%d"])
_BARS_SHOWN = 5


def _narrowing(command: Function) -> Function:
    for option in (
        click.option("--until", type=_DAY, metavar="DAY", help="The last day, in UTC."),
        click.option("--since", type=_DAY, metavar="DAY", help="The first day, in UTC, such as 2026-12-01."),
        click.option("--model", default="", metavar="NAME"),
        click.option("--agent", default="", metavar="NAME"),
        click.option("--book", type=click.Choice(list(BOOKS)), help="Spent here, on the stand-in, or in imports."),
    ):
        command = option(command)
    return command


def _wanted(since: datetime | None, until: datetime | None, **names: Any) -> CostFilter:
    return CostFilter(since=since.date() if since else None, until=until.date() if until else None, **names)


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--by", type=click.Choice(get_args(Grouping)), help="How to add up all runs; by day if not given.")
@_narrowing
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@json_option
def costs(run_id: str | None, by: Grouping | None, as_csv: bool, **narrowing: Any) -> None:
    """Say what runs have cost, in parts that add up. With RUN: step by step, with the cause of each cache miss."""
    actor, wanted = command_line_actor(), _wanted(**narrowing)
    if as_csv and wants_json():
        raise click.UsageError("Give --csv or --json, and not both.")
    if run_id is not None:
        if by or wanted != CostFilter():
            raise click.UsageError("One run is shown by step, so it takes neither --by nor a filter.")
        run = find_run(actor, run_id)
        return print_bytes(export.steps_csv(actor, run)) if as_csv else _print_bill(run)
    if as_csv:
        return print_bytes(export.costs_csv(actor, by or "day", wanted))
    counting.catch_up(actor.workspace)
    rows, totals = list(reports.spent(actor, by or "day", wanted)), reports.totals(actor, wanted)
    names = reports.spender_names(row.key for row in rows)
    tables = (
        f"{BOOKS[book]}\n"
        + _table(by or "day", [*((names[row.key] or "-", row) for row in rows if row.book == book), ("all", total)])
        for book, total in totals.items()
    )
    return report(rows, paragraphs(*tables) or "No run matches.")


def _print_bill(run: Run) -> None:
    bill = reports.bill(run)
    lines = reports.lines(run, bill.charges)
    rows = [(f"{line.charge.step} {line.charge.kind}", line.spent) for line in lines]
    rows += [(child.uid, spent) for child, spent in bill.subtasks]
    rows += [(f"all, {BOOKS[total.book].lower()}", total) for total in bill.totals]
    missed = [
        f"step {line.charge.step}: {miss.tokens:,} tokens, {CAUSES[miss.cause].lower()}"
        + (f" ({line.difference.words})" if line.difference else "")
        for line in lines
        if (miss := line.charge.miss)
    ]
    value = {
        "totals": bill.totals,
        "charges": [charge_json(line) for line in lines],
        "subtasks": [spent for _, spent in bill.subtasks],
    }
    report(value, paragraphs(_table("step", rows), section("Cache misses", missed)))


def _table(heading: str, rows: Iterable[tuple[str, Spent]]) -> str:
    rows = list(rows)
    kinds = [kind for kind in KINDS if any(row.parts_usd[kind] for _, row in rows)]
    cells = [[heading.upper(), "COST", *(KINDS[kind].upper() for kind in kinds), "STORED BYTES"]]
    for name, row in rows:
        cost = dollars(row.cost_usd) if row.cost_usd is not None or row.unpriced_requests else "in the total"
        cost += " + unpriced" * bool(row.unpriced_requests and row.cost_usd is not None)
        parts = [dollars(row.parts_usd[kind]) if row.parts_usd[kind] else "-" for kind in kinds]
        cells.append([name, cost + " (estimated)" * bool(row.estimated_requests), *parts, f"{row.stored_bytes:,}"])
    return table(cells)


@click.command()
@_narrowing
@json_option
def signals(**narrowing: Any) -> None:
    actor = command_line_actor()
    counting.catch_up(actor.workspace)
    wanted = reports.usual_book(actor, _wanted(**narrowing))
    runs = profiled(actor, wanted)
    note(f"{BOOKS[wanted.book or 'real']}: {counted(len(runs), 'run')}.")
    ranked = [f"{dollars(one.saving_usd)} ({one.share}%)  {one.label}. {one.how}" for one in levers(runs)]
    charts = [
        section(
            signal.title,
            (
                f"{bar.label}: {in_words(bar.value, signal.unit)}"
                + ("" if bar.p95 is None else f" at p50, {in_words(bar.p95, signal.unit)} at p95")
                + f" (worst: {bar.readings[0].run.uid})"
                for bar in signal.bars(runs)[:_BARS_SHOWN]
            ),
        )
        for signal in SIGNALS.values()
    ]
    report(signals_json(wanted.book, runs, 0), paragraphs(section("What would save most, estimated", ranked), *charts))
