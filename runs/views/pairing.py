"""The events that belong to one call, from its request for approval to its result."""

from collections.abc import Iterable, Sequence

from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored

_NUMBERED = (
    *(e.ApprovalRequested, e.CallStarted, e.SubtaskStarted, e.UndoOrdered, e.QuestionAsked),
    *(e.CallInterrupted, e.CallSettled, e.CallChecked, e.ToolAttached, e.ToolResult),
)
_ANSWERING = (e.ApprovalDecided, e.ArgumentsEdited, e.Reassigned, e.Answered)
_OF_A_CALL = (*_NUMBERED, *_ANSWERING, e.LateResult, e.SubtaskEnded)
# What follows one of these keeps the step's number, and belongs to another branch.
_BRANCHING = (e.RolledBack, e.Forked)
# Room for a reply with some 200 calls. The events of a call that lie further apart show as separate rows.
_REACH = 400
_MOST_PARTNERS = 2000


def with_their_calls(run: Run, events: Sequence[e.Event]) -> list[list[e.Event]]:
    """Each event with the others of its call, wherever they lie; alone if it is no part of one."""
    wanted = {event.seq: event for event in events}
    # All of a call happens within its step.
    steps = {event.step for event in events if isinstance(event.payload, _OF_A_CALL)}
    around = stored(run, *_OF_A_CALL, *_BRANCHING).filter(step__in=steps)
    if wanted and max(wanted) - min(wanted) < _REACH:
        around = around.filter(seq__range=(min(wanted) - _REACH, max(wanted) + _REACH))
    known = {event.seq: event for event in decoded(around[:_MOST_PARTNERS]) if event.seq <= run.head_seq} | wanted
    groups = _grouped(known[seq] for seq in sorted(known))
    return [group for group in groups if any(event.seq in wanted for event in group)]


def _grouped(events: Iterable[e.Event]) -> list[list[e.Event]]:
    groups: list[list[e.Event]] = []
    # The calls without a result, by position; and the position that an event's number or a subtask's run stands for.
    unfinished: dict[int, list[e.Event]] = {}
    positions: dict[int | str, int] = {}
    step = 0
    for event in events:
        if event.step != step or isinstance(event.payload, _BRANCHING):
            unfinished, positions, step = {}, {}, event.step
        if (call := _position(event.payload, positions)) is None:
            groups.append([event])
            continue
        if call not in unfinished:
            groups.append(unfinished.setdefault(call, []))
        unfinished[call].append(event)
        positions[event.seq] = call
        if isinstance(event.payload, e.SubtaskStarted):
            positions[event.payload.run] = call
        elif isinstance(event.payload, e.ToolResult):
            del unfinished[call]
            positions = {name: other for name, other in positions.items() if other != call}
    return groups


def _position(payload: e.Payload, positions: dict[int | str, int]) -> int | None:
    match payload:
        case e.LateResult(started=started):
            return positions.get(started)
        case e.SubtaskEnded(run=run):
            return positions.get(run)
    if isinstance(payload, _ANSWERING):
        return positions.get(payload.request)
    return getattr(payload, "call", None)
