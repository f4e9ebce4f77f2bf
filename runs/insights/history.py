"""Reading back through all that a run was told or said, within a limit, and saying how far that got."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from django.db.models import QuerySet

from compaction.messages import Span
from evidence.reading import Damaged, Original, originals
from runs.insights.matching import Range
from runs.models import Run, StoredEvent
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.state import State
from runs.views.excerpts import one_line

Speaker = Literal["tool", "person", "instructions", "model"]

_SPOKEN: dict[type[e.Payload], tuple[Speaker, str]] = {
    e.RunCreated: ("person", "the goal"),
    e.InputsGiven: ("person", "the inputs"),
    e.UserSaid: ("person", "a person's message"),
    e.GoalReplaced: ("person", "a new goal"),
    e.ApprovalDecided: ("person", "an approver's reason"),
    e.ArgumentsEdited: ("person", "a person's edit of the arguments"),
    e.UndoOrdered: ("person", "a person's order to undo an effect"),
    e.Answered: ("person", "a person's answer"),
    e.HandedOver: ("person", "the handoff"),
    e.FindingRejected: ("person", "a reviewer's verdict"),
    e.Commented: ("person", "a reviewer's comment"),
    e.RolledBack: ("person", "the reason for a rollback"),
    e.SummaryCorrected: ("person", "a corrected summary"),
    e.MessageAdded: ("person", "a person's message"),
    e.InstructionsGiven: ("instructions", "the instructions"),
    e.RuleAdded: ("instructions", "a rule"),
    e.RequestSettings: ("instructions", "the tools' definitions"),
    e.DefinitionGiven: ("instructions", "a metric's definition"),
    e.PriorGiven: ("instructions", "the last period's report"),
    e.ToolResult: ("tool", "a result"),
    e.ModelReplied: ("model", "the model's own reply"),
    e.SummaryMade: ("model", "a model's summary"),
}
SPOKEN = tuple(_SPOKEN)
_PAGE = 500
_SAID_IN_REPLY = re.compile(rb'"(?:content|reasoning_content|arguments)":"((?:[^"\\]++|\\.)*+)')


@dataclass(frozen=True)
class Reach:
    texts: int
    bytes: int


# Beside every call that the inspector shows, so it must not slow the walk through a timeline.
NEAR = Reach(400, 4 * 2**20)
# When someone asks for it: a few seconds at worst.
FAR = Reach(20_000, 64 * 2**20)


@dataclass(frozen=True)
class Place:
    speaker: Speaker
    # In words: "the result of look".
    what: str
    seq: int
    step: int
    span: Span


@dataclass
class Coverage:
    # The earliest event that was read, if there are earlier ones that were not.
    stopped_at: int | None = None
    # Texts of which only the start was read.
    cut: int = 0
    # Erased or damaged texts.
    lost: int = 0

    @property
    def is_whole(self) -> bool:
        return self.stopped_at is None and not self.cut and not self.lost

    @property
    def gaps(self) -> str:
        gaps = [f"The search stopped early, at event {self.stopped_at:,}."] if self.stopped_at else []
        gaps += [f"Large texts that were read only in part: {self.cut:,}."] if self.cut else []
        gaps += [f"Texts that are erased, withheld or damaged: {self.lost:,}."] if self.lost else []
        return " ".join(gaps)


def left_behind_at(run: Run, seq: int) -> State:
    """Only the part of the state that says what rollbacks had left behind by then, which needs no fold."""
    # Chosen here: ordering by number in the query would lure the planner into walking the whole run.
    earlier = (event for event in decoded(stored(run, e.RolledBack)) if event.seq < seq)
    back = max(earlier, key=lambda event: event.seq, default=None)
    if back and isinstance(back.payload, e.RolledBack):
        return State(abandoned=back.payload.bearings.abandoned, dropped=back.payload.bearings.dropped)
    return State()


def place_of(event: e.Event, found: Range) -> Place:
    speaker, what = _SPOKEN[type(event.payload)]
    match event.payload:
        case e.ToolResult(tool=tool, outcome=outcome):
            what = f"the {'result' if outcome == 'ok' else 'error'} of {one_line(tool) or 'a call'}"
        case e.RunCreated(subtask=subtask) if subtask:
            speaker, what = "model", "the goal that the parent's model wrote"
        case e.RuleAdded(by=by) if by:
            speaker, what = "person", "a person's rule"
        case e.MessageAdded(kind=kind) if kind != "user":
            speaker, what = "instructions", "the instructions" if kind == "instructions" else "a notice"
    return Place(speaker, what, event.seq, event.step, Span(event.evidence or "", *found))


def read_back(
    run: Run, events: QuerySet[StoredEvent], before: int, reach: Reach, coverage: Coverage
) -> Iterator[tuple[e.Event, bytes]]:
    """Newest first, so that a search which stops early has seen the likeliest places."""
    texts, room, more = reach.texts, reach.bytes, True
    while more:
        size = min(texts, _PAGE)
        page = decoded(events.filter(seq__lt=before, evidence_ref__isnull=False).order_by("-seq")[: size + 1])
        found, more = originals(run.workspace, [event.evidence or "" for event in page]), len(page) > size
        for event in page[:size]:
            # No one text may use up the whole search.
            content = _said(event, found.get(event.evidence or ""), reach.bytes // 2, coverage)
            texts, room, before = texts - 1, room - len(content), event.seq
            yield event, content
            if (texts <= 0 or room <= 0) and event is not page[-1]:
                coverage.stopped_at = before
                return


def _said(event: e.Event, original: Original | None, most: int, coverage: Coverage) -> bytes:
    payload = event.payload
    if isinstance(payload, e.SummaryMade) and payload.failure:
        return b""
    if original is None or original.evidence.erased:
        coverage.lost += 1
        return b""
    # The traceback that follows an error is for people.
    size = payload.size if isinstance(payload, e.ToolResult) else original.size
    try:
        content = original.read(0, min(size, most))
    except Damaged:
        coverage.lost += 1
        return b""
    coverage.cut += size > most
    if not isinstance(payload, e.ModelReplied):
        return content
    # The keys and ids around its words are ours; blanking them keeps every offset.
    blanked = bytearray(b" " * len(content))
    for match in _SAID_IN_REPLY.finditer(content):
        blanked[match.start(1) : match.end(1)] = match[1]
    return bytes(blanked)
