"""The one count of money that limits are held against: requests that went out through this install, by day in UTC."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from django.db import connections

from access.models import Workspace
from runs.clock import as_datetime
from runs.models import Run, StoredEvent
from runs.money.amounts import MOST_USD, as_usd, picodollars
from runs.money.models import SpentDay
from runs.record import events as e

RUNS, GATEWAY = "runs", "gateway"
# An endpoint can report any usage. A day stops growing far above every limit, and below the end of its column.
_MOST_PICODOLLARS = picodollars(Decimal(4 * MOST_USD))
_CALLS = [kind.KIND for kind in (e.ModelReplied, e.ModelFaulted, e.SummaryMade)]


@dataclass(frozen=True)
class Tally:
    requests: int = 0
    # Requests that used tokens of a model with no price.
    unpriced: int = 0
    picodollars: int = 0

    @classmethod
    def of(cls, call: e.ModelCall) -> "Tally":
        unpriced = call.usage is not None and call.cost_usd is None
        return cls(1, int(unpriced), picodollars(call.cost_usd or Decimal(0)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.requests + other.requests, self.unpriced + other.unpriced, self.picodollars + other.picodollars
        )

    @property
    def usd(self) -> Decimal:
        return as_usd(self.picodollars)


@dataclass(frozen=True)
class Spent:
    day: date
    source: str
    stand_in: bool
    tally: Tally


def total(rows: Iterable[Spent]) -> Tally:
    return sum((row.tally for row in rows), Tally())


def add(workspace: Workspace, spent: Spent) -> None:
    """Call inside the commit that records the request."""
    counts = (spent.tally.requests, spent.tally.unpriced, min(spent.tally.picodollars, _MOST_PICODOLLARS))
    with connections["default"].cursor() as cursor:
        cursor.execute(_ADD, [workspace.pk, spent.day.isoformat(), spent.source, spent.stand_in, *counts])


def spent_since(workspace: Workspace, first: date) -> list[Spent]:
    with connections["default"].cursor() as cursor:
        cursor.execute(_READ, [workspace.pk, first.isoformat()])
        return [Spent(day, source, stand_in, Tally(*counts)) for day, source, stand_in, *counts in cursor.fetchall()]


def recorded(workspace: Workspace, since_ms: int, before_ms: int | None = None) -> list[Spent]:
    """What runs spent in that time, read from their events. Only a run that is driven here has an agent."""
    runs = Run.objects.filter(workspace=workspace, updated_ms__gte=since_ms).exclude(agent_name="")
    events = StoredEvent.objects.filter(run__in=runs, kind__in=_CALLS, at_ms__gte=since_ms)
    events = events if before_ms is None else events.filter(at_ms__lt=before_ms)
    days: dict[tuple[date, bool], Tally] = defaultdict(Tally)
    for at_ms, call in _calls(events.values_list("at_ms", "kind", "version", "payload").iterator()):
        days[as_datetime(at_ms).date(), call.stand_in] += Tally.of(call)
    return [Spent(day, RUNS, stand_in, tally) for (day, stand_in), tally in days.items()]


def _calls(rows: Iterable[tuple[int, str, int, Any]]) -> Iterator[tuple[int, e.ModelCall]]:
    for at_ms, kind, version, payload in rows:
        if isinstance(call := e.decode_payload(kind, version, payload), e.ModelCall):
            yield at_ms, call


def start_from(workspace: Workspace, rows: Iterable[Spent]) -> None:
    """Call inside a transaction. Whatever was counted of runs under an earlier budget has gaps, and goes."""
    SpentDay.objects.filter(workspace=workspace, source=RUNS).delete()
    for row in rows:
        add(workspace, row)


# These are on the path of a step, so they are plain SQL.
_ADD = (
    "INSERT INTO runs_spentday (workspace_id, day, source, stand_in, requests, unpriced, picodollars)"
    " VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (workspace_id, day, source, stand_in) DO UPDATE SET"
    " requests = runs_spentday.requests + excluded.requests, unpriced = runs_spentday.unpriced + excluded.unpriced,"
    " picodollars = runs_spentday.picodollars"
    f" + CASE WHEN runs_spentday.picodollars < {_MOST_PICODOLLARS} THEN excluded.picodollars ELSE 0 END"
)
_READ = (
    "SELECT day, source, stand_in, requests, unpriced, picodollars FROM runs_spentday"
    " WHERE workspace_id = %s AND day >= %s"
)
