"""A driver's wait for a slot. It comes before the request is built, so that the guards are checked again after it."""

from access.transactions import give_back_connection
from runs.engine import slots
from runs.engine.session import Session

_NAP_SECONDS = 0.1


def must_wait(session: Session) -> bool:
    """Joins the line. With no limit it makes no query."""
    if session.ticket and session.ticket.endpoint != session.state.endpoint:
        leave(session)
    if not slots.limit_of(session.state.endpoint):
        return False
    session.ticket = session.ticket or slots.join_line(session.state.endpoint, session.run.uid)
    return not session.ticket.admitted.is_set()


def wait(session: Session) -> None:
    assert session.ticket is not None
    give_back_connection()
    while not session.ticket.admitted.wait(_NAP_SECONDS):
        if session.cancellation.run_has_stopped or session.conduct.stopping():
            break
    session.journal.catch_up()


def leave(session: Session) -> None:
    ticket, session.ticket = session.ticket, None
    if ticket:
        slots.leave(ticket)
