"""What the timeline shows as one row: an event, or a call with all that came of it; and people's notes on either."""

from collections.abc import Sequence
from dataclasses import dataclass

from runs.annotating import notes_by_event
from runs.models import Run
from runs.record import events as e
from runs.views.pairing import with_their_calls
from runs.views.timeline import Row, rows_of

# The latest of each are shown; the inspector leads to the rest.
_MOST_ASIDES, _MOST_NOTES = 3, 2
_ASKING = (e.ApprovalRequested, e.UndoOrdered, e.CallStarted, e.SubtaskStarted, e.QuestionAsked)
_ASIDES = (e.CallInterrupted, e.CallSettled, e.LateResult, e.Answered, e.ApprovalDecided)
_AWAITED: dict[type[e.Payload], str] = {
    e.ApprovalRequested: "needs approval",
    e.QuestionAsked: "needs an answer",
    e.CallInterrupted: "interrupted",
}


@dataclass(frozen=True)
class Entry:
    # One for each event, in order.
    rows: list[Row]
    # The latest event that has the call's arguments; None unless it is a call.
    asking: Row | None
    result: Row | None
    # What happened on the way that has words of its own, such as the reason for a rejection.
    asides: list[Row]
    notes: list[Row]
    earlier_notes: int

    @property
    def seq(self) -> int:
        """Its place, which stays the same as its call goes on."""
        return self.rows[0].event.seq

    @property
    def seqs(self) -> list[int]:
        return [row.event.seq for row in self.rows]

    @property
    def main(self) -> Row:
        """The event that choosing the row opens."""
        return self.result or self.asking or self.rows[-1]

    @property
    def tool(self) -> str:
        match payload := (self.asking or self.main).event.payload:
            case e.SubtaskStarted(subtask=subtask):
                return f"Delegated {subtask}"
            case e.QuestionAsked():
                return "ask"
        return getattr(payload, "tool", "") or "call"

    @property
    def verdict(self) -> Row | None:
        return _last(self.rows, e.ApprovalDecided)

    @property
    def is_ordered(self) -> bool:
        return any((getattr(row.event.payload, "call", None) or 0) < 0 for row in self.rows)

    @property
    def awaited(self) -> str:
        """Why there is no result, if the record says."""
        last = next((row for row in reversed(self.rows) if not isinstance(row.event.payload, e.Reassigned)), self.main)
        return "" if self.result else _AWAITED.get(type(last.event.payload), "")


def entries_of(run: Run, events: Sequence[e.Event]) -> list[Entry]:
    groups = with_their_calls(run, events)
    by_event = notes_by_event(run)
    notes = [
        sorted((note for event in group for note in by_event.get(event.seq, ())), key=lambda note: note.seq)
        for group in groups
    ]
    shown = [event for group, noted in zip(groups, notes, strict=True) for event in (*group, *noted[-_MOST_NOTES:])]
    rows = {row.event.seq: row for row in rows_of(run, shown)}
    return [
        _entry([rows[event.seq] for event in group], [rows[note.seq] for note in noted[-_MOST_NOTES:]], len(noted))
        for group, noted in zip(groups, notes, strict=True)
    ]


def _entry(rows: list[Row], notes: list[Row], noted: int) -> Entry:
    asking, result = _last(rows, *_ASKING), _last(rows, e.ToolResult)
    main = result or asking or rows[-1]
    # The result of a rejected call is the reason again.
    asides = [row for row in rows if row is not main and _is_aside(row) and not _is_echoed(row, main)]
    return Entry(rows, asking, result, asides[-_MOST_ASIDES:], notes, noted - len(notes))


def _is_aside(row: Row) -> bool:
    match row.event.payload:
        case e.ApprovalDecided():
            return bool(row.text)
        case e.SubtaskEnded(again=again):
            return again
    return isinstance(row.event.payload, _ASIDES)


def _is_echoed(row: Row, main: Row) -> bool:
    return isinstance(row.event.payload, e.ApprovalDecided) and row.text == main.text


def _last(rows: list[Row], *kinds: type[e.Payload]) -> Row | None:
    return next((row for row in reversed(rows) if isinstance(row.event.payload, kinds)), None)
