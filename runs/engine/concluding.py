"""What follows the agent's last word: the run completes, unless something is missing or open."""

from collections import Counter
from typing import Literal

from runs.engine.session import Session, stop
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.state import OPEN_ITEMS

# An agent that stops early is sent back this often before the run halts.
SENDINGS_BACK = 2


def is_due(session: Session) -> bool:
    """A person who wrote while the agent was giving its final answer is still heard."""
    state = session.state
    return (
        state.concluded
        and not state.open_calls
        and all(letter.quiet for letter in state.letters)
        and state.status != "cancelled"
    )


def conclude(session: Session) -> None:
    """Call inside a commit."""
    journal, state = session.journal, session.state
    if not is_due(session):
        return
    if missing := _missing(session):
        if state.early_stops < SENDINGS_BACK:
            journal.append(e.SentBack(missing))
        else:
            stop(
                journal,
                "halted",
                "no_result",
                f"The agent has stopped {state.early_stops + 1} times with no {missing}.",
            )
    elif not session.run.evaluation and (waiting := _awaited(session)):
        stop(journal, "waiting", OPEN_ITEMS, f"The agent has done its part. For people to decide: {waiting}.")
    else:
        journal.append(e.RunStopped("completed"))


def _missing(session: Session) -> Literal["result", "deliverable", "revision"] | None:
    state, wanted = session.state, session.definition.deliverable
    if wanted and not state.accepted:
        book = Casebook(session.run, state, session.texts)
        if book.current is None and wanted.required:
            return "deliverable"
        with_people = any(item.kind == "deliverable" for item in state.items)
        if book.current and (book.unsound(book.current) or (book.open_comments and not with_people)):
            return "revision"
    return "result" if session.definition.result and not state.result else None


def _awaited(session: Session) -> str:
    """The open items, in words."""
    optional = session.definition.deliverable and not session.definition.deliverable.required
    kinds = Counter(item.kind for item in session.state.items if not (optional and item.kind == "deliverable"))
    return ", ".join(
        "the deliverable" if kind == "deliverable" else f"{n} {kind}{'s' * (n > 1)}" for kind, n in kinds.items()
    )
