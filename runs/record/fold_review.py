"""The part of the fold about findings and the deliverable. The findings themselves are read by `casebook`."""

from msgspec.structs import replace

from compaction.messages import Span
from runs.record import events as e
from runs.record.events import Letter
from runs.record.fold_inbox import close_item, new_item
from runs.record.fold_memory import post
from runs.record.state import OPEN_ITEMS, Defined, State


def apply_review(state: State, event: e.Event) -> None:
    match event.payload:
        case e.DefinitionGiven() as given:
            state.definitions[given.metric] = Defined(given.version, event.span(given.size))
            if state.epoch:
                state.outdated_by = "definition"
        case e.Invalidated(size=size, findings=findings):
            for seq in findings:
                close_item(state, seq)
            post(state, Letter("notice", (event.span(size),), event.evidence, from_person=True))
        case e.PriorGiven(size=size):
            state.prior = event.span(size)
        case e.FindingMade() as made:
            state.findings_made = made.number
            close_item(state, made.replaces or 0)
            # A person may have accepted the deliverable, or corrected a definition, while it was being checked.
            if not state.accepted and made.definitions.items() <= state.definition_versions.items():
                state.items += (new_item(state, "finding", Span(event.evidence or "", *made.claim), made.metric),)
        case e.FindingJudged() as judged:
            _judge(state, judged, event)
        case e.DeliverableWritten() as written:
            _write(state, written, event)
        case e.Commented(number=number):
            state.comments_made = number
        case e.ReviewSent(size=size):
            _close(state, "deliverable")
            _wake_with(state, Letter("notice", (event.span(size),), event.evidence, from_person=True))
        case e.DeliverableAccepted(version=version):
            state.accepted = event.seq
            _close(state, "deliverable", "finding")
            words = f"[Accepted] A person has accepted version {version} of the deliverable, which is now final."
            post(state, Letter("notice", (words,), event.evidence, from_person=True))
        case e.EpochStarted(cause=cause) if cause == state.outdated_by:
            state.outdated_by = ""


def _judge(state: State, judged: e.FindingJudged, event: e.Event) -> None:
    close_item(state, judged.finding)
    if isinstance(judged, e.FindingRejected):
        verb = "corrected" if judged.corrected else "rejected"
        scope = ", for the whole report" * (judged.scope == "report")
        words = (f"[Decision] A person {verb} F{judged.number}{scope}: ", judged.claim, " ", event.span(judged.size))
        _wake_with(state, Letter("notice", words, event.evidence, from_person=True))
        return
    post(
        state, Letter("notice", (f"[Decision] A person accepted F{judged.number}.",), event.evidence, True, quiet=True)
    )
    if all(item.kind == "deliverable" for item in state.items):
        state.queue_if_waiting(OPEN_ITEMS)


def _write(state: State, written: e.DeliverableWritten, event: e.Event) -> None:
    if state.deliverable:
        state.outdated_by = state.outdated_by or "revision"
    state.deliverable = e.CurrentVersion(written.version, event.span(written.size), event.seq)
    state.versions_made = written.version
    earlier = next((item for item in state.items if item.kind == "deliverable"), None)
    _close(state, "deliverable")
    item = new_item(state, "deliverable", state.deliverable.span)
    state.items += (replace(item, assignee=earlier.assignee) if earlier else item,)
    if written.by:
        words = f"[Edit] A person has edited the deliverable. Version {written.version} is {event.evidence}."
        post(state, Letter("notice", (words,), event.evidence, from_person=True, quiet=True))


def _close(state: State, *kinds: str) -> None:
    state.items = tuple(item for item in state.items if item.kind not in kinds)


def _wake_with(state: State, letter: Letter) -> None:
    post(state, letter)
    if state.status == "completed":
        state.queue()
