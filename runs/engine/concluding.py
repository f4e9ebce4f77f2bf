"""What follows the agent's last word: the run completes, unless something is missing or open."""

from runs.engine.session import Session, stop
from runs.record import events as e
from runs.record.state import OPEN_ITEMS

# An agent that stops early is sent back this often before the run halts.
SENDINGS_BACK = 2


def is_due(session: Session) -> bool:
    """A person who wrote while the agent was giving its final answer is still heard."""
    state = session.state
    return state.concluded and not state.open_calls and not state.letters and state.status != "cancelled"


def conclude(session: Session) -> None:
    """Call inside a commit."""
    journal, state = session.journal, session.state
    if not is_due(session):
        return
    if session.definition.result and not state.result:
        if state.early_stops < SENDINGS_BACK:
            journal.append(e.SentBack("result"))
        else:
            stop(journal, "halted", "no_result", f"The agent has stopped {state.early_stops + 1} times with no result.")
    elif waiting := len(state.items):
        stop(
            journal, "waiting", OPEN_ITEMS, f"The agent has finished, and people have {waiting} open item(s) to close."
        )
    else:
        journal.append(e.RunStopped("completed"))
