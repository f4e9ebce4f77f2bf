"""Reading a run's events and state. Callers have already checked that the actor may see the run."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from access.errors import NotFound
from runs.models import Checkpoint, Run, StoredEvent
from runs.record.events import Event, ModelReplied, Payload, decode_payload
from runs.record.fold import apply
from runs.record.state import STATE_VERSION, State, decode_state

# Event and step numbers are 32-bit columns.
MAX_SEQ = 2**31 - 1
_PAGE = 1000


def stored(run: Run, *kinds: type[Payload]) -> QuerySet[StoredEvent]:
    events = StoredEvent.objects.filter(run=run)
    return events.filter(kind__in=[kind.KIND for kind in kinds]) if kinds else events


def decoded(events: QuerySet[StoredEvent]) -> list[Event]:
    rows: Iterable[Any] = events.values_list("seq", "step", "at_ms", "kind", "version", "payload", "evidence_ref")
    return [
        Event(seq, step, at_ms, decode_payload(kind, version, payload), ref)
        for seq, step, at_ms, kind, version, payload, ref in rows
    ]


def events_between(run: Run, after: int = 0, through: int = MAX_SEQ) -> Iterator[Event]:
    """In order, a page at a time."""
    while page := decoded(stored(run).filter(seq__gt=after, seq__lte=through).order_by("seq")[:_PAGE]):
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].seq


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
    checkpoints = Checkpoint.objects.filter(run=run, version=STATE_VERSION, seq__lte=through).order_by("-seq")
    snapshot = checkpoints.values_list("state", flat=True).first()
    state = State() if snapshot is None else decode_state(snapshot)
    for event in events_between(run, state.seq, through):
        apply(state, event)
    return state
