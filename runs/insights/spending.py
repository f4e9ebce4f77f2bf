"""What runs have cost, each amount counted once."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from access.actors import Actor
from compaction.prices import Usage
from runs.clock import as_datetime
from runs.finding import RunFilter, list_runs
from runs.models import SUBTASK, Run, StoredEvent
from runs.record import events as e
from runs.record.reading import decoded

Grouping = Literal["day", "agent", "model"]
Billed = e.ModelCall | e.SubtaskBilled
NOTHING = Usage()
_COLUMNS = {"day": "created_ms", "agent": "agent_name", "model": "model"}
_BILLED = [kind for kind, payload in e.KINDS.items() if issubclass(payload, Billed)]


@dataclass
class Spent:
    key: str
    stand_in: bool
    runs: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    # Of the runs that have a price.
    cost_usd: Decimal = Decimal(0)
    unpriced_runs: int = 0
    estimated_runs: int = 0


def spent(actor: Actor, by: Grouping, wanted: RunFilter) -> list[Spent]:
    """Summed here, as SQLite would add amounts as floats. A subtask's cost is in its parent's."""
    runs = list_runs(actor, wanted).exclude(relation=SUBTASK).order_by()
    columns = ("stand_in", "input_tokens", "cached_tokens", "output_tokens", "cost_text", "estimated")
    groups: dict[tuple[str, bool], Spent] = {}
    for value, stand_in, fresh, cached, output, cost, estimated in runs.values_list(_COLUMNS[by], *columns).iterator():
        key = f"{as_datetime(value):%Y-%m-%d}" if by == "day" else value
        group = groups.setdefault((key, stand_in), Spent(key, stand_in))
        group.runs += 1
        group.input_tokens += fresh
        group.cached_tokens += cached
        group.output_tokens += output
        group.cost_usd += Decimal(cost or 0)
        group.unpriced_runs += not cost
        group.estimated_runs += estimated
    return [groups[key] for key in sorted(groups)]


def charges(run: Run, after: int, limit: int) -> list[tuple[e.Event, Billed]]:
    """Its own: what a fork inherits was charged to its origin."""
    events = decoded(StoredEvent.objects.filter(run=run, kind__in=_BILLED, seq__gt=after).order_by("seq")[:limit])
    return [(event, event.payload) for event in events if isinstance(event.payload, Billed)]
