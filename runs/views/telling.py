"""When the agent learns of what a person did."""

from runs.models import SUBTASK, Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.record.state import ACTIVE, FINAL, State

# Two steps' worth of a full inbox, and the notices between.
_SEARCHED = 200


def is_listening(run: Run) -> bool:
    return run.status not in FINAL


def takes_messages(run: Run, state: State) -> bool:
    """A completed run goes on to answer one, unless its work has passed to another run."""
    return is_listening(run) or (run.status == "completed" and not state.superseded and run.relation != SUBTASK)


def when_told(run: Run) -> str:
    if not is_listening(run):
        return "The run has ended, so it is only recorded: the agent will never see it."
    if run.status in ACTIVE:
        return "The agent sees it at its next step."
    return "The agent sees it at its next step, once the run goes on."


def letter_ref(event: e.Event) -> str | None:
    """The evidence by which its delivery names this event; None if the event has nothing to tell."""
    match event.payload:
        case e.UserSaid() | e.GoalReplaced() | e.SummaryCorrected() | e.RuleRetired() | e.RepeatAllowed():
            return event.evidence
        case e.RuleAdded(by=by) if by:
            return event.evidence
        case e.Pinned(span=span, restored_from=int()) | e.Pinned(span=span, shown=True):
            return span.ref
    return None


def delivery_of(run: Run, event: e.Event) -> e.Event | None:
    if (ref := letter_ref(event)) is None:
        return None
    # A request may have been in flight, and then the letter waits for that step's end.
    messages = stored(run, e.MessageAdded).filter(step__in=[event.step, event.step + 1]).order_by("step", "seq")
    for other in decoded(messages[:_SEARCHED]):
        if other.seq > event.seq and isinstance(other.payload, e.MessageAdded) and other.payload.ref == ref:
            return other
    return None
