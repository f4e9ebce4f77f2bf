"""Costs as CSV. Amounts are plain decimals with a point, never in scientific notation."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice

from access import audit
from access.actors import Actor
from runs.clock import as_datetime
from runs.finding import list_runs
from runs.insights.costs import counting, reports
from runs.insights.costs.accounting import agent_of
from runs.insights.costs.charges import KINDS, Charge
from runs.insights.costs.reports import CostFilter, Grouping, Spent
from runs.insights.spreadsheets import as_csv
from runs.models import Run
from runs.views.listing import titles

_PAGE = 500
_COUNTS = ("requests", "input_tokens", "cached_tokens", "output_tokens", "unpriced_requests", "estimated_requests")
_COLUMNS = ("book", "cost_usd", *(f"{kind}_usd" for kind in KINDS), *_COUNTS, "stored_bytes", "storage_usd_a_month")


def costs_csv(actor: Actor, by: Grouping, wanted: CostFilter) -> Iterator[bytes]:
    counting.catch_up(actor.workspace)
    audit.record_export(actor, "costs", f"costs by {by} as csv")
    about = {"agent": ["name"], "run": ["agent", "started_utc", "title"]}.get(by, [])
    return as_csv([by, *about, "runs", *_COLUMNS], _described(actor, by, reports.spent(actor, by, wanted)))


def _described(actor: Actor, by: Grouping, rows: Iterator[Spent]) -> Iterator[list[object]]:
    while page := list(islice(rows, _PAGE)):
        keys = [row.key for row in page]
        about: dict[str, list[str]] = {}
        if by == "agent":
            about = {key: [name] for key, name in reports.spender_names(keys).items()}
        elif by == "run":
            for uid, one in titles(actor, list_runs(actor).filter(uid__in=keys)).items():
                about[uid] = [agent_of(one.run), f"{one.run.created_at:%Y-%m-%d %H:%M:%S}", one.title]
        yield from ([row.key, *about.get(row.key, ()), row.runs, *_cells(row)] for row in page)


def steps_csv(actor: Actor, run: Run) -> Iterator[bytes]:
    """Its subtasks have a line each, so that the lines add up to its cost."""
    bill = reports.bill(run)
    audit.record_export(actor, "costs", f"costs of {run.uid} as csv")
    own = ([run.uid, *_place(charge), *_cells(reports.as_spent(charge))] for charge in bill.charges)
    theirs = ([child.uid, "", "", "", "subtask", child.model, "", *_cells(spent)] for child, spent in bill.subtasks)
    return as_csv(["run", "time_utc", "step", "event", "kind", "model", "cache_miss", *_COLUMNS], [*own, *theirs])


def _place(charge: Charge) -> Iterable[object]:
    at = f"{as_datetime(charge.at_ms):%Y-%m-%d %H:%M:%S}"
    return at, charge.step, charge.seq, charge.kind, charge.model, charge.miss.cause if charge.miss else ""


def _cells(row: Spent) -> Iterable[object]:
    def amount(value: Decimal) -> str:
        return "unpriced" * bool(row.unpriced_requests) if row.cost_usd is None else f"{value:f}"

    amounts = [amount(value) for value in (row.cost_usd or Decimal(0), *row.parts_usd.values())]
    counts = [getattr(row, name) for name in _COUNTS]
    return row.book, *amounts, *counts, row.stored_bytes, f"{row.storage_usd_a_month:f}"
