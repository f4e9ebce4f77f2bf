"""Reading a run's events and state. Callers have already checked that the actor may see the run."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from django.db import connections
from django.db.models import Q, QuerySet

from access.errors import NotFound
from runs.models import SUBTASK, Run, StoredEvent
from runs.record.decisions import DECISIONS
from runs.record.events import Event, ModelReplied, Payload, decode_payload
from runs.record.fold import apply
from runs.record.state import STATE_VERSION, State, decode_state

# Event and step numbers are 32-bit columns.
MAX_SEQ = 2**31 - 1
_PAGE = 1000
_COLUMNS = ("seq", "step", "at_ms", "kind", "version", "payload", "evidence_ref")


def _stretches(run: Run) -> Iterator[tuple[int, int, int]]:
    """Whose events make up the run's: each owner's key, with the event after which and the one through which."""
    after = 0
    for key, _, through in run.ancestry:
        yield key, after, through
        after = through
    yield run.pk, after, MAX_SEQ


def of_lineage(run: Run) -> Q:
    """For a table with `run` and `seq`: the run's own rows, and those that a fork inherits."""
    return reduce(or_, (Q(run_id=key, seq__lte=through) for key, _, through in run.ancestry), Q(run_id=run.pk))


def stored(run: Run, *kinds: type[Payload]) -> QuerySet[StoredEvent]:
    events = StoredEvent.objects.filter(of_lineage(run))
    return events.filter(kind__in=[kind.KIND for kind in kinds]) if kinds else events


def live(run: Run, state: State, *kinds: type[Payload]) -> QuerySet[StoredEvent]:
    """Without what rollbacks have left behind. A person's decision there still counts, unless it was dropped."""
    events = stored(run, *kinds)
    if not state.abandoned:
        return events
    left_behind = reduce(or_, (Q(seq__range=ends) for ends in state.abandoned))
    return events.exclude(left_behind & ~Q(kind__in=[kind.KIND for kind in DECISIONS])).exclude(seq__in=state.dropped)


def decoded(events: QuerySet[StoredEvent]) -> list[Event]:
    return _events(events.values_list(*_COLUMNS))


def _events(rows: Iterable[Any]) -> list[Event]:
    return [
        Event(seq, step, at_ms, decode_payload(kind, version, payload), ref)
        for seq, step, at_ms, kind, version, payload, ref in rows
    ]


def _select(query: str, *values: int | str) -> list[Any]:
    """For the reads of every resume, where building a query through the ORM costs more than running it."""
    with connections["default"].cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())


def has_any(run: Run, kinds: Sequence[type[Payload]]) -> bool:
    query = f"SELECT 1 FROM runs_event WHERE run_id = %s AND kind IN ({', '.join(['%s'] * len(kinds))}) LIMIT 1"
    return any(_select(query, key, *(kind.KIND for kind in kinds)) for key, _, _ in _stretches(run))


def events_between(run: Run, after: int = 0, through: int = MAX_SEQ) -> Iterator[Event]:
    """In order, a page at a time."""
    query = f"SELECT {', '.join(_COLUMNS)} FROM runs_event WHERE run_id = %s AND seq > %s AND seq <= %s ORDER BY seq"
    for key, start, end in _stretches(run):
        start, end = max(start, after), min(end, through)
        while start < end and (page := _events(_select(f"{query} LIMIT {_PAGE}", key, start, end))):
            yield from page
            start = page[-1].seq if len(page) == _PAGE else end


def event_at(run: Run, seq: int) -> Event:
    if not (found := decoded(stored(run).filter(seq=seq))):
        raise NotFound(f"Run {run.uid} has no event {seq}; it has {run.head_seq:,}.")
    return found[0]


def reply_at(run: Run, step: int) -> Event:
    if not (found := decoded(stored(run, ModelReplied).filter(step=step))):
        raise NotFound(f"Run {run.uid} has no step {step}; it has {run.steps:,}, numbered from 1.")
    return found[0]


def load_state(run: Run, through: int | None = None) -> State:
    """The latest checkpoint, and the events after it."""
    through = run.head_seq if through is None else through
    query = "SELECT state FROM runs_checkpoint WHERE run_id = %s AND version = %s AND seq <= %s ORDER BY seq DESC"
    found = (
        _select(f"{query} LIMIT 1", key, STATE_VERSION, min(through, end))
        for key, start, end in reversed([*_stretches(run)])
        if start < through
    )
    state = next((decode_state(rows[0][0]) for rows in found if rows), None) or State()
    for event in events_between(run, state.seq, through):
        apply(state, event)
    return state


def steering_state(run: Run, state: State) -> State:
    """That of the run which people set going: its own, or for a subtask that nobody has resumed, its parent's."""
    if state.sponsor or run.relation != SUBTASK:
        return state
    return load_state(Run.objects.get(pk=run.origin_id or 0))
