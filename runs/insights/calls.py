"""The events of one tool call, gathered from its step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_

from django.db.models import Q

from access.errors import NotFound
from compaction.wire import Call
from runs.models import Run, StoredEvent
from runs.record import events as e
from runs.record.reading import MAX_SEQ
from runs.views.excerpts import Shelf
from runs.views.replies import reply_within

_OF_A_CALL = (
    *(e.CallStarted, e.SubtaskStarted, e.ApprovalRequested, e.UndoOrdered),
    *(e.CallInterrupted, e.CallSettled, e.CallChecked, e.ToolAttached, e.ToolResult),
)
_KINDS = [kind.KIND for kind in (*_OF_A_CALL, e.ModelReplied, e.ApprovalDecided, e.ArgumentsEdited)]
# SQLite refuses a longer chain of alternatives.
_MOST_ALTERNATIVES = 200


@dataclass(frozen=True)
class Approval:
    approved: bool
    by: str
    at: datetime
    reason: str
    # Whether that person changed the arguments.
    edited: bool
    seq: int


@dataclass(frozen=True)
class CallRecord:
    position: int
    # None for a call that a person ordered.
    reply: e.Event | None
    # Oldest first.
    events: list[e.Event]

    def last(self, *kinds: type[e.Payload]) -> e.Event | None:
        return next((event for event in reversed(self.events) if isinstance(event.payload, kinds)), None)

    @property
    def arguments(self) -> e.Event | None:
        """The event that holds them as they last stood. A call that the gate refused has none."""
        return self.last(e.CallStarted, e.SubtaskStarted, e.ArgumentsEdited, e.ApprovalRequested, e.UndoOrdered)

    @property
    def tool(self) -> str:
        if self.last(e.SubtaskStarted):
            return "delegate"
        return next((tool for event in self.events if (tool := getattr(event.payload, "tool", ""))), "")

    @property
    def refs(self) -> list[str | None]:
        return [self.reply.evidence if self.reply else None, *(event.evidence for event in self.events)]

    @property
    def people(self) -> set[str]:
        deeds = (event.payload for event in self.events if not isinstance(event.payload, e.CallChecked))
        return {by for deed in deeds if (by := getattr(deed, "by", ""))}

    def asked(self, shelf: Shelf) -> Call | None:
        """As the model wrote it."""
        calls = reply_within(shelf, self.reply.evidence)[0].tool_calls if self.reply else ()
        return calls[self.position] if self.position < len(calls) and calls else None

    def approval(self, shelf: Shelf, names: dict[str, str]) -> Approval | None:
        if (event := self.last(e.ApprovalDecided)) is None:
            return None
        decided = event.payload
        assert isinstance(decided, e.ApprovalDecided)
        by, reason = names.get(decided.by, decided.by), shelf.line(event.evidence, 2000)
        return Approval(decided.approved, by, event.at, reason, bool(self.last(e.ArgumentsEdited)), event.seq)


def owners(run: Run) -> Iterator[tuple[int, int]]:
    """The key of each run whose events it has, and the last of them."""
    yield from ((key, through) for key, _, through in run.ancestry)
    yield run.pk, MAX_SEQ


def events_by_run(conditions: Sequence[Q]) -> dict[int, list[e.Event]]:
    found = defaultdict(list)
    columns = ("run_id", "seq", "step", "at_ms", "kind", "version", "payload", "evidence_ref")
    for first in range(0, len(conditions), _MOST_ALTERNATIVES):
        rows = StoredEvent.objects.filter(reduce(or_, conditions[first : first + _MOST_ALTERNATIVES]))
        for key, seq, step, at_ms, kind, version, payload, ref in rows.values_list(*columns):
            found[key].append(e.Event(seq, step, at_ms, e.decode_payload(kind, version, payload), ref))
    return found


class Steps:
    """Steps of any number of runs, fetched together."""

    def __init__(self, wanted: Iterable[tuple[Run, int]]) -> None:
        steps = defaultdict(set)
        for run, step in wanted:
            for key, _ in owners(run):
                steps[key].add(step)
        conditions = [Q(run_id=key, kind__in=_KINDS, step__in=numbers) for key, numbers in steps.items()]
        self._events: dict[tuple[int, int], list[e.Event]] = defaultdict(list)
        for key, events in events_by_run(conditions).items():
            for event in sorted(events, key=lambda event: event.seq):
                self._events[key, event.step].append(event)

    def call(self, run: Run, step: int, position: int) -> CallRecord:
        reply, own, requests = None, [], set()
        for event in (ev for key, through in owners(run) for ev in self._events[key, step] if ev.seq <= through):
            match event.payload:
                case e.ModelReplied():
                    reply = event if position >= 0 else None
                case e.ApprovalDecided(request=request) | e.ArgumentsEdited(request=request):
                    own += [event] if request in requests else []
                case _ if position_of(event) == position:
                    own.append(event)
                    requests.add(event.seq)
        return CallRecord(position, reply, own)


def position_of(event: e.Event) -> int | None:
    """None unless the event belongs to a call."""
    return event.payload.call if isinstance(event.payload, _OF_A_CALL) else None


def call_of(run: Run, event: e.Event) -> CallRecord:
    if (position := position_of(event)) is None:
        raise NotFound(f"Event {event.seq} of run {run.uid} is neither a tool call nor the result of one.")
    return Steps([(run, event.step)]).call(run, event.step, position)
