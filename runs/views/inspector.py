"""One event in depth. Each kind has its own view, named by `part`; all of them are bounded."""

from dataclasses import dataclass
from typing import ClassVar

import msgspec

from compaction.wire import Call
from runs.annotating import notes_by_event
from runs.describing import describe
from runs.models import Run
from runs.operating.effects import completed_effect
from runs.record import events as e
from runs.record.finding_text import FindingText, VerdictText
from runs.record.ledger import is_released
from runs.record.reading import decoded, stored
from runs.record.state import State
from runs.views.compactions import Compaction, compaction_at, rewrite_of
from runs.views.excerpts import Excerpt, Shelf, excerpt_of, indented_json, one_line
from runs.views.fates import FateTable, fate_table
from runs.views.judging import read_text
from runs.views.milestones import ShownMilestone, shown_milestone
from runs.views.pairing import with_their_calls
from runs.views.quoting import Quoted, quoted, refs_shown
from runs.views.repeats import repeated_results
from runs.views.replies import reply_within
from runs.views.summaries import ShownSummary, corrections_of, shown_summaries
from runs.views.survey import REVIEWING
from runs.views.telling import delivery_of, letter_ref
from runs.views.timeline import authors, parts_of, title_of

TEXT_ROOM = 12_000
ARGUMENT_ROOM = 3_000
MAX_CALLS = 12
_MOST_NOTES, _NOTE_ROOM = 20, 2_000
_MOST_OF_A_CALL = 30
# A call's start and its result are looked for among this many events of their step.
_STEP_EVENTS = 200
_TEXT_TITLES: tuple[tuple[tuple[type[e.Payload], ...], str], ...] = (
    ((e.RolledBack, e.Forked, e.Superseded, e.RunResumed, e.RuleRetired, e.RepeatAllowed), "Reason"),
    ((e.UndoOrdered, e.SubtaskStarted, e.QuestionAsked), "Arguments"),
    ((e.ResultSubmitted, e.SubtaskEnded), "Result"),
    ((e.ToolAttached,), "Attachment"),
    ((e.ApprovalRequested, e.ArgumentsEdited), "Arguments"),
)


@dataclass(frozen=True)
class Inspected:
    part: ClassVar[str] = "other"
    event: e.Event
    title: str


@dataclass(frozen=True)
class AskedCall:
    tool: str
    arguments: Excerpt | None
    started: e.Event | None
    result: e.Event | None


@dataclass(frozen=True)
class ReplyView(Inspected):
    part = "reply"
    reasoning: Excerpt
    text: Excerpt
    calls: list[AskedCall]
    more_calls: int
    whole: bool


@dataclass(frozen=True)
class CallView(Inspected):
    part = "call"
    call: AskedCall


@dataclass(frozen=True)
class ResultView(Inspected):
    part = "result"
    call: AskedCall | None
    output: Excerpt | None
    # None when the prompt got the output as it is.
    shown: Quoted | None
    # Whether the ledger keeps the call from being made again; None if it is not a completed effect.
    blocked: bool | None


@dataclass(frozen=True)
class CompactionView(Inspected):
    part = "compaction"
    compaction: Compaction


@dataclass(frozen=True)
class ReopeningView(Inspected):
    part = "reopening"
    table: FateTable
    notice: Quoted | None


@dataclass(frozen=True)
class SummaryView(Inspected):
    part = "summary"
    summary: ShownSummary


@dataclass(frozen=True)
class MilestoneView(Inspected):
    part = "milestone"
    milestone: ShownMilestone


@dataclass(frozen=True)
class OtherView(Inspected):
    by: str
    text: Excerpt | None
    # For an event that only quotes other evidence.
    quoted: Quoted | None
    # Whether it had something to tell the agent, and the event that did.
    is_letter: bool
    delivery: e.Event | None
    repeated: list[e.Event]

    @property
    def text_title(self) -> str:
        return next((title for kinds, title in _TEXT_TITLES if isinstance(self.event.payload, kinds)), "Text")


@dataclass(frozen=True)
class ReviewView(Inspected):
    part = "reviewing"
    by: str
    finding: FindingText | None
    verdict: VerdictText | None
    # The finding that a verdict is on.
    judged: FindingText | None
    # The words that a comment is about, or a claim whose finding cannot be read.
    about: Quoted | None
    text: Excerpt | None


@dataclass(frozen=True)
class Note:
    event: e.Event
    by: str
    text: Excerpt | None


@dataclass(frozen=True)
class Surroundings:
    # The events of its call, each with its title; empty unless there are others.
    call: list[tuple[e.Event, str]]
    # The latest notes on it or on the rest of its call, and how many come before those.
    notes: list[Note]
    earlier_notes: int


def surroundings(run: Run, event: e.Event) -> Surroundings:
    (call,), by_event = with_their_calls(run, [event]), notes_by_event(run)
    notes = sorted((note for other in call for note in by_event.get(other.seq, ())), key=lambda note: note.seq)
    latest = notes[-_MOST_NOTES:]
    shelf, names = Shelf(run.workspace, [note.evidence for note in latest]), authors(latest)
    return Surroundings(
        [(other, title_of(other)) for other in call[-_MOST_OF_A_CALL:]] if len(call) > 1 else [],
        [Note(note, names.get(note.seq, ""), shelf.excerpt(note.evidence, _NOTE_ROOM)) for note in latest],
        len(notes) - len(latest),
    )


def inspect(run: Run, state: State, event: e.Event, first_fate: int = 0, every_fate: bool = False) -> Inspected:
    match event.payload:
        case e.ModelReplied() as replied:
            return _reply(run, event, replied)
        case e.CallStarted() as start:
            arguments = Shelf(run.workspace, [event.evidence]).excerpt(event.evidence, TEXT_ROOM, indent=True)
            results = (other for other in _step_events(run, event.step) if _is(other, e.ToolResult, start.call))
            return CallView(event, start.tool or "Call", AskedCall(start.tool, arguments, event, next(results, None)))
        case e.ToolResult() as result:
            return _result(run, event, result)
        case e.EpochStarted() as epoch if epoch.is_compaction:
            return CompactionView(event, "Compaction", compaction_at(run, event, epoch, first_fate, every_fate))
        case e.EpochStarted() as epoch if epoch.cause != "start":
            return _reopening(run, event, epoch, first_fate)
        case e.SummaryMade():
            (summary,) = shown_summaries(run, [event], corrections_of(run, event, [event.seq]))
            return SummaryView(event, describe(event), summary)
        case e.MilestoneReached():
            milestone = shown_milestone(Shelf(run.workspace, [event.evidence]), event.evidence)
            return MilestoneView(event, "Milestone", milestone)
    return _reviewing(run, event) if isinstance(event.payload, REVIEWING) else _other(run, state, event)


def _reviewing(run: Run, event: e.Event) -> ReviewView:
    payload, ref = event.payload, event.evidence
    span = payload.claim if isinstance(payload, e.FindingJudged) else getattr(payload, "anchor", None)
    shelf = Shelf(run.workspace, [ref, span.ref if span else None])
    judged = read_text(shelf, span.ref, FindingText) if span and isinstance(payload, e.FindingJudged) else None
    return ReviewView(
        event,
        describe(event),
        by=authors([event]).get(event.seq, ""),
        finding=read_text(shelf, ref, FindingText) if isinstance(payload, e.FindingMade) else None,
        verdict=read_text(shelf, ref, VerdictText) if isinstance(payload, e.FindingJudged) else None,
        judged=judged,
        about=quoted((span,), shelf, ARGUMENT_ROOM) if span and not judged else None,
        text=shelf.excerpt(ref, TEXT_ROOM, indent=True),
    )


def _reopening(run: Run, event: e.Event, epoch: e.EpochStarted, first_fate: int) -> ReopeningView:
    last, known = epoch.messages[-1], {(fate.seq, fate.kind) for fate in epoch.fates}
    is_new = last.kind == "notice" and last.seq == event.seq - 1 and (last.seq, last.kind) not in known
    notice = quoted(last.parts, Shelf(run.workspace, refs_shown(last.parts, TEXT_ROOM)), TEXT_ROOM) if is_new else None
    return ReopeningView(event, "Prompt rebuilt", fate_table(run, rewrite_of(epoch), first_fate), notice)


def _other(run: Run, state: State, event: e.Event) -> OtherView:
    parts, stop = parts_of(event), event.payload
    shelf = Shelf(run.workspace, [event.evidence, *refs_shown(parts, TEXT_ROOM)])
    delivery, ref = delivery_of(run, event), letter_ref(event)
    return OtherView(
        event,
        title_of(event),
        by=authors([event]).get(event.seq, ""),
        text=shelf.excerpt(event.evidence, TEXT_ROOM, indent=True),
        quoted=quoted(parts, shelf, TEXT_ROOM) if parts else None,
        # A rollback or a new version tells the agent in its own way, with no letter.
        is_letter=ref is not None and (delivery is not None or any(letter.ref == ref for letter in state.letters)),
        delivery=delivery,
        repeated=repeated_results(run, stop.cause, event.step) if isinstance(stop, e.RunStopped) else [],
    )


def _step_events(run: Run, step: int) -> list[e.Event]:
    events = stored(run, e.ModelReplied, e.CallStarted, e.ToolResult).filter(step=step)
    # Sorted here: ordering by number in the query would lure the planner into walking the whole run.
    return sorted(decoded(events[:_STEP_EVENTS]), key=lambda event: event.seq)


def _is(event: e.Event, kind: type[e.CallStarted | e.ToolResult], call: int | None) -> bool:
    return isinstance(event.payload, kind) and event.payload.call == call


def _asked(ref: str, position: int, call: Call, step: list[e.Event]) -> AskedCall:
    return AskedCall(
        one_line(call.function.name, 80),
        excerpt_of(ref, _readable(call.function.arguments.encode()), ARGUMENT_ROOM),
        next((event for event in reversed(step) if _is(event, e.CallStarted, position)), None),
        next((event for event in step if _is(event, e.ToolResult, position)), None),
    )


def _readable(arguments: bytes) -> bytes:
    """Indented JSON; or, when a value is a script or a file, each value under its name with its own line breaks."""
    try:
        raw = msgspec.json.decode(arguments, type=dict[str, msgspec.Raw])
        texts = {name: msgspec.json.decode(value, type=str) for name, value in raw.items() if bytes(value)[:1] == b'"'}
    except (msgspec.DecodeError, RecursionError):
        return arguments
    if not any("\n" in text for text in texts.values()):
        return indented_json(arguments, ARGUMENT_ROOM) or arguments
    values = {name: texts.get(name) or bytes(value).decode() for name, value in raw.items()}
    return "\n".join(f"{name}:\n{value}".replace("\n", "\n  ") for name, value in values.items()).encode()


def _reply(run: Run, event: e.Event, replied: e.ModelReplied) -> ReplyView:
    ref = event.evidence or ""
    reply, whole = reply_within(Shelf(run.workspace, [ref]), ref)
    step = _step_events(run, event.step)
    calls = [_asked(ref, position, call, step) for position, call in enumerate(reply.tool_calls[:MAX_CALLS])]
    reasoning, text = (excerpt_of(ref, text, TEXT_ROOM) for text in (reply.reasoning_content, reply.content))
    return ReplyView(event, f"Step {event.step:,}", reasoning, text, calls, replied.calls - len(calls), whole)


def _result(run: Run, event: e.Event, result: e.ToolResult) -> ResultView:
    step = _step_events(run, event.step)
    reply_ref = next((other.evidence for other in step if isinstance(other.payload, e.ModelReplied)), None)
    shelf = Shelf(run.workspace, [event.evidence, reply_ref, *refs_shown(result.shown or (), TEXT_ROOM)])
    # From the reply, as a call that was refused has no event of its own.
    calls = reply_within(shelf, reply_ref)[0].tool_calls
    call = None
    if reply_ref and result.call is not None and 0 <= result.call < len(calls):
        call = _asked(reply_ref, result.call, calls[result.call], step)
    elif (result.call or 0) < 0 and (start := next((s for s in step if _is(s, e.CallStarted, result.call)), None)):
        # A person ordered it, so it is in no reply.
        arguments = Shelf(run.workspace, [start.evidence]).excerpt(start.evidence, ARGUMENT_ROOM, indent=True)
        call = AskedCall(result.tool, arguments, start, event)
    attempt = None if run.status == "imported" else completed_effect(run, event)
    shown = None if result.shown is None else quoted(result.shown, shelf, TEXT_ROOM)
    title = f"Result of {result.tool or 'a call'}" if result.outcome == "ok" and not result.earlier else describe(event)
    return ResultView(
        event,
        title,
        call,
        shelf.excerpt(event.evidence, TEXT_ROOM, indent=True),
        shown,
        None if attempt is None else not is_released(attempt),
    )
