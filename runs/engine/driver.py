"""The step loop. Workers and foreground commands both run this."""

import logging
import time

from access.errors import Refusal
from access.transactions import give_back_connection
from evidence.clearance import Reader, current_reader, reading_as
from runs.clock import back_of_the_line, now_ms
from runs.engine import calls, concluding, custody, delegating, doubts, guards, leases, outages, relatives, slot_waiting
from runs.engine.cancellation import Cancellation
from runs.engine.compacting import tend_context
from runs.engine.holding import find_hold, stop_at
from runs.engine.leases import Lease
from runs.engine.readiness import lacking
from runs.engine.reopening import refresh_prompt
from runs.engine.session import Conduct, Session, stop
from runs.engine.stepping import take_step
from runs.models import SUBTASK
from runs.money import waiting
from runs.monitoring.log_context import about_run
from runs.record import events as e
from runs.record.journal import Journal, LeaseLost
from runs.record.state import ACTIVE, ROLLED_BACK
from runs.review import definitions
from runs.signals import run_due

log = logging.getLogger(__name__)
# How soon a foreground driver that is backing off notices a pause.
_NAP_SECONDS = 0.5
_ELSEWHERE = "Restart the server or worker with it, or use `agentops resume` where it is set."


def drive(lease: Lease, conduct: Conduct) -> None:
    """Advances the run until it stops or its slice ends, and gives the lease back."""
    with about_run(lease.run.uid):
        _drive_or_fail(lease, conduct)
        log.info("Run %s is %s after step %d.", lease.run.uid, lease.run.status, lease.run.steps)


def _drive_or_fail(lease: Lease, conduct: Conduct) -> None:
    try:
        with leases.keeping(lease) as cancellation, reading_as(Reader()):
            session = None
            try:
                session = _open(lease, conduct, cancellation)
                _drive(lease, session)
            except Exception as error:
                if isinstance(error, LeaseLost) or outages.is_outage(error):
                    outages.leave(lease, session, error)
                    raise
                _fail(lease, error)
        if lease.run.relation == SUBTASK or lease.run.owes_word:
            relatives.pass_word(lease.run)
    except LeaseLost:
        log.warning("Run %s has gone to another driver.", lease.run.uid)


def _open(lease: Lease, conduct: Conduct, cancellation: Cancellation) -> Session:
    journal = Journal(lease.run, lease.fence)
    if conduct.on_event:
        journal.followers.append(conduct.on_event)
    return Session(journal, conduct, cancellation)


def _drive(lease: Lease, session: Session) -> None:
    journal, conduct = session.journal, session.conduct
    took_over = lease.taken_from != "nobody"
    lack = lacking(session.definition, None if conduct.model else session.state.endpoint)
    unwanted = relatives.is_unwanted(lease.run)
    with journal.commit() as state:
        if unwanted:
            relatives.cancel_unwanted(journal)
        if state.status == "queued" or (took_over and state.status == "running"):
            journal.append(e.DriverStarted(lease.fence, took_over))
        current_reader().clearance = journal.agent_reads
        definitions.follow(journal, session.definition)
        doubts.mark_interrupted(journal, lease.taken_from)
        if lack:
            stop(journal, "failed", lack.cause, f"In the process that took the run: {lack.why} {_ELSEWHERE}")
    last_step = state.step + conduct.slice_steps if conduct.slice_steps else None
    while True:
        try:
            while state.status in ACTIVE and not _should_hand_back(session, last_step):
                _advance(session)
        finally:
            slot_waiting.leave(session)
        with journal.commit():
            # Someone may have resumed it since the loop saw it stopped.
            if state.status not in ACTIVE or _should_hand_back(session, last_step):
                place = back_of_the_line() if state.status in ACTIVE else 0
                journal.set_columns(**leases.RELEASED, wake_ms=max(state.retry_at_ms, place))
                break
    if state.status in ACTIVE and state.retry_at_ms <= now_ms() and not conduct.stopping():
        run_due.send_robust(drive, run_id=lease.run.uid)


def _should_hand_back(session: Session, last_step: int | None) -> bool:
    state, conduct = session.state, session.conduct
    backing_off = not conduct.foreground and state.retry_at_ms > now_ms()
    return conduct.stopping() or backing_off or (last_step is not None and state.step >= last_step)


def _advance(session: Session) -> None:
    journal, state = session.journal, session.state
    if state.status == "queued":
        with journal.commit():
            if state.status == "queued":
                journal.append(e.DriverStarted(journal.fence or 0))
    elif session.checked != session.standing:
        custody.look_again(session)
    elif (wait_ms := state.retry_at_ms - now_ms()) > 0:
        give_back_connection()
        time.sleep(min(wait_ms / 1000, _NAP_SECONDS))
        journal.catch_up()
    elif state.open_calls and state.open_calls[0].status == "in_doubt":
        doubts.resolve(session, state.open_calls[0])
    elif state.open_calls:
        asked = calls.read_calls(session, session.latest_calls(), state.reply_seq)
        launched = delegating.launch(session)
        with journal.commit():
            if not (started := calls.start_calls(session, asked)) and not session.conduct.stopping():
                delegating.wait_for(journal, launched)
        calls.run_calls(session, asked, started)
    elif state.pause_after_calls:
        with journal.commit():
            if state.pause_after_calls:
                stop(journal, "paused", ROLLED_BACK, "The undoing has ended. Check what came of it, then resume.")
    elif concluding.is_due(session):
        with journal.commit():
            concluding.conclude(session)
    elif session.conduct.director and session.conduct.director.before_step(session):
        return
    elif halt := guards.before_request(state):
        with journal.commit():
            if guards.before_request(state):
                stop(journal, "halted", halt.cause, halt.why)
    elif hold := find_hold(journal):
        with journal.commit():
            stop_at(journal, hold)
    elif waiting.must_wait(journal):
        waiting.begin_wait(journal)
    elif slot_waiting.must_wait(session):
        slot_waiting.wait(session)
    elif not (refresh_prompt(session) or tend_context(session)):
        take_step(session)


def _fail(lease: Lease, error: Exception) -> None:
    """Another try would most likely end the same way, so the run stops where a person can see it."""
    why = str(error)
    if not isinstance(error, Refusal | OSError):
        log.error("Run %s met an unexpected error.", lease.run.uid, exc_info=error)
        why = f"An unexpected error, with its traceback in the worker's log: {error!r}"
    journal = Journal.reopened(lease.run, lease.fence)
    with journal.commit():
        stop(journal, "failed", "internal_error", why)
        journal.set_columns(**leases.RELEASED)
