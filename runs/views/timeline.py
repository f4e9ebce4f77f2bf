"""Events as rows that read as a story. A row never changes once its event is written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from access.actors import actor_names
from compaction.messages import Parts, Span
from runs.describing import counted, describe
from runs.models import Run
from runs.record import events as e
from runs.record.decisions import DECISIONS
from runs.record.finding_text import FindingText, VerdictText
from runs.record.state import State
from runs.record.task import VERDICTS
from runs.tools.keeping import KEEPING
from runs.views.excerpts import Shelf, one_line
from runs.views.judging import read_text
from runs.views.milestones import shown_milestone
from runs.views.quoting import quoted, refs_shown
from runs.views.replies import reply_within

_HEAD_BYTES = 4096
_LINE = 240
_HEADING = re.compile(r"^#{1,6} (.+)(?=\n)", re.MULTILINE)
_BOLD = re.compile(r"\*\*(\w[^*\n]*)\*\*")

Look = Literal[
    "reply",
    "call",
    "result",
    "message",
    "compaction",
    "milestone",
    "noted",
    "pin",
    "notice",
    "branch",
    "subtask",
    "finding",
    "file",
    "comment",
    "problem",
    "done",
    "quiet",
]
# Their evidence is long, and its first line says nothing.
_UNQUOTED = (e.RequestSettings, e.SourceFile, e.DeliverableAccepted)
# The overview says who started the run, and a check is nobody.
_UNSIGNED = (e.RunCreated, e.CallChecked)
_STOP_LOOKS: dict[str, Look] = {"completed": "done", "failed": "problem"}


@dataclass(frozen=True)
class Row:
    event: e.Event
    look: Look
    label: str
    text: str = ""
    # The text is the model's reasoning, as it said nothing aloud.
    thought: bool = False
    failed: bool = False
    # Bookkeeping, which shows only while it is the chosen event.
    folded: bool = False
    by: str = ""

    @property
    def is_decision(self) -> bool:
        return isinstance(self.event.payload, DECISIONS)

    @property
    def latency_ms(self) -> int | None:
        payload = self.event.payload
        return payload.latency_ms if isinstance(payload, e.ModelCall | e.ToolResult) else None


def rows_of(run: Run, events: Sequence[e.Event]) -> list[Row]:
    refs = [event.evidence for event in events if not isinstance(event.payload, _UNQUOTED)]
    shelf = Shelf(
        run.workspace, [*refs, *(ref for event in events for ref in refs_shown(parts_of(event), _HEAD_BYTES))]
    )
    names = authors([event for event in events if not isinstance(event.payload, _UNSIGNED)])
    rows = [_row(event, shelf) for event in events]
    return [replace(row, by=names[row.event.seq]) if row.event.seq in names else row for row in rows]


def is_left_behind(event: e.Event, state: State) -> bool:
    """A person's decision outlasts a rollback, unless it was dropped; and a note was never the agent's to lose."""
    if isinstance(event.payload, e.Annotated):
        return False
    return event.seq in state.dropped if isinstance(event.payload, DECISIONS) else state.is_abandoned(event.seq)


def authors(events: Sequence[e.Event]) -> dict[int, str]:
    """By event number, the name of whoever did it, if a person did."""
    ids = {event.seq: by for event in events if (by := getattr(event.payload, "by", ""))}
    names = actor_names(set(ids.values()))
    return {seq: names.get(by, by) for seq, by in ids.items()}


def parts_of(event: e.Event) -> Parts:
    """The text of an event, where that is not the whole of its own evidence."""
    match event.payload:
        case e.MessageAdded(parts=parts) if event.evidence is None:
            return parts
        case e.Pinned(span=span) | e.RuleRetired(rule=span):
            return (span,)
        case e.QuestionAsked(text=(start, end)):
            return (Span(event.evidence or "", start, end),)
    return ()


def _row(event: e.Event, shelf: Shelf) -> Row:
    ref = event.evidence
    match event.payload:
        case e.ModelReplied():
            reply, _ = reply_within(shelf, ref, _HEAD_BYTES)
            if said := reply.content.strip() or reply.reasoning_content.strip():
                return Row(event, "reply", "", one_line(_unmarked(said), _LINE), thought=not reply.content.strip())
            return Row(event, "reply", "", describe(event), thought=True)
        case e.UndoOrdered() | e.ApprovalRequested():
            return Row(event, "notice", describe(event), _arguments(shelf, ref))
        case e.SubtaskStarted():
            return Row(event, "subtask", describe(event), _arguments(shelf, ref))
        case e.CallStarted(tool=tool):
            return Row(event, "call", tool or "call", _arguments(shelf, ref))
        case e.ToolResult() as result:
            plain = result.outcome == "ok" and not result.earlier and not result.stubbed
            label = result.tool if plain else describe(event)
            text = shelf.line(ref, _LINE, result.size)
            # A note or a milestone has a row of its own. An imported result, which has no fingerprint, is neither.
            folded = plain and result.tool in KEEPING and bool(result.fingerprint)
            return Row(event, "result", label, text, failed=result.outcome != "ok", folded=folded)
        case e.EpochStarted(cause="mask") as epoch:
            sizes = f"about {epoch.tokens_before:,} → {epoch.tokens_after:,} tokens"
            return Row(event, "quiet", "Older results hidden", sizes)
        case e.EpochStarted() as epoch if epoch.is_compaction:
            return Row(event, "compaction", "Compacted")
        case e.MilestoneReached():
            return Row(event, "milestone", title_of(event), shown_milestone(shelf, ref).gist)
        case e.FindingMade() if finding := read_text(shelf, ref, FindingText):
            return Row(event, "finding", describe(event), one_line(finding.claim, _LINE))
        case e.FindingJudged() if verdict := read_text(shelf, ref, VerdictText):
            return Row(
                event, _look(event.payload), describe(event), one_line(verdict.correction or verdict.reason, _LINE)
            )
        case e.DeliverableWritten(findings=findings):
            return Row(event, "file", describe(event), f"cites {counted(len(findings), 'finding')}")
    if parts := parts_of(event):
        text = one_line("".join(piece.text for piece in quoted(parts, shelf, _HEAD_BYTES).pieces), _LINE)
    else:
        text = "" if isinstance(event.payload, _UNQUOTED) else shelf.line(ref, _LINE)
    return Row(event, _look(event.payload), title_of(event), text, folded=isinstance(event.payload, e.PreviewMade))


def title_of(event: e.Event) -> str:
    """Beside its text and its author, an event needs fewer words than alone."""
    match event.payload:
        case e.Pinned(restored_from=restored_from):
            return "Restored" if restored_from else "Pinned"
        case e.UserSaid():
            return "Message"
        case e.RuleAdded(by=by) if by:
            return "New rule"
        case e.InstructionsGiven(by=by) if by:
            return "New instructions"
        case e.CallChecked(tool=tool, verdict=verdict):
            return f"Checked: {tool} {VERDICTS[verdict]}"
    return describe(event)


def _unmarked(markdown: str) -> str:
    """Headings and bold marks are only noise on one line."""
    return _BOLD.sub(r"\1", _HEADING.sub(r"\1 ·", markdown))


def _look(payload: e.Payload) -> Look:
    match payload:
        case e.RunStopped(status=status):
            return _STOP_LOOKS.get(status, "notice")
        case e.ModelFaulted() | e.CallInterrupted():
            return "problem"
        case e.SummaryMade(failure=failure) if failure:
            return "problem"
        case e.ApprovalRequested() | e.ApprovalDecided() | e.ArgumentsEdited() | e.Reassigned():
            return "notice"
        case e.CallSettled() | e.LateResult() | e.RunResumed() | e.DriverStarted(took_over=True) | e.Drifted():
            return "notice"
        case e.RunCreated() | e.MessageAdded(kind="user", delivered=False) | e.UserSaid() | e.GoalReplaced():
            return "message"
        case e.SummaryCorrected() | e.CompactionRequested():
            return "message"
        case e.RuleAdded(by=by) if by:
            return "message"
        case e.RolledBack() | e.Forked() | e.Moved() | e.HandedOver() | e.Superseded():
            return "branch"
        case e.SubtaskEnded(status=status):
            return "subtask" if status == "completed" else "problem"
        case e.QuestionAsked() | e.SentBack() | e.EvidenceAged() | e.HoldLifted() | e.RepeatAllowed():
            return "notice"
        case e.OffPeakSet() | e.WaitEnded():
            return "notice"
        case e.Answered() | e.RuleRetired():
            return "message"
        case e.InstructionsGiven(by=by) if by:
            return "message"
        case e.ResultSubmitted():
            return "milestone"
        case e.FindingMade():
            return "finding"
        case e.FindingAccepted() | e.DeliverableAccepted():
            return "done"
        case e.FindingRejected() | e.Invalidated() | e.ReviewSent():
            return "notice"
        case e.Commented() | e.CommentAnswered() | e.Annotated():
            return "comment"
        case e.NoteMade():
            return "noted"
        case e.Pinned() | e.Unpinned():
            return "pin"
    return "quiet"


def _arguments(shelf: Shelf, ref: str | None) -> str:
    try:
        values = msgspec.json.decode(shelf.read(ref, 0, _HEAD_BYTES)[0], type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return shelf.line(ref, _LINE)
    return one_line(b", ".join(name.encode() + b"=" + bytes(value) for name, value in values.items()), _LINE)
