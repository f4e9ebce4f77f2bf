"""What a driver does when the database, the blob store or a disk fails it, or it finds that it has lost its run.

Only this driver knows what became of the calls that it started. So it says that in the record, as soon as it can.
"""

import logging
import time
from typing import Any

from django import db
from django.conf import settings

from access.transactions import give_back_connection
from evidence.storage import DISK_FULL, StoreDown
from runs.clock import now_ms
from runs.engine import leases
from runs.engine.executing import ending_of
from runs.engine.leases import Lease
from runs.engine.results import Result
from runs.engine.session import CallInHand, Session
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Entry, Journal, LeaseLost
from runs.record.reading import events_between

log = logging.getLogger(__name__)
RETRY_SECONDS = 0.5
# SQLSTATE classes: the connection broke, the server is stopping, or it ended a transaction that stood still.
_CUT_OFF = ("08", "57", "25")


def is_outage(error: BaseException) -> bool:
    """Such an error says nothing of the run, which must not fail for it."""
    is_full = isinstance(error, OSError) and error.errno in DISK_FULL
    return is_full or isinstance(error, db.Error | StoreDown)


def leave(lease: Lease, session: Session | None, cause: Exception) -> None:
    """Tries for one lease. A worker with calls in hand goes on trying until the outage ends or it is told to stop."""
    if not isinstance(cause, LeaseLost):
        log.warning("Run %s is held up, and will go on by itself: %s", lease.run.uid, cause)
    wake_ms = now_ms() + _pause_ms(cause)
    deadline = time.monotonic() + settings.AGENTOPS_LEASE_SECONDS
    while True:
        give_back_connection()
        try:
            return _leave(lease, session, cause, wake_ms)
        except Exception as error:
            if not is_outage(error):
                raise
        is_patient = session and session.in_hand and not session.conduct.foreground
        if (session and session.conduct.stopping()) or (time.monotonic() > deadline and not is_patient):
            return None
        give_back_connection()
        time.sleep(RETRY_SECONDS)


def _leave(lease: Lease, session: Session | None, cause: Exception, wake_ms: int) -> None:
    journal = Journal.reopened(lease.run)
    reports = {ref: _report(session, call, cause) for ref, call in session.in_hand.items()} if session else {}
    with journal.commit() as state:
        # By their arguments' reference: a commit that reported an error may yet have gone through.
        open_calls = {call.arguments.ref: call for call in state.open_calls if call.arguments}
        for ref, (payload, evidence) in reports.items():
            call = open_calls.get(ref)
            if isinstance(payload, e.LateResult):
                if call or isinstance(cause, LeaseLost):
                    journal.append(payload, evidence)
            elif call and call.status in ("started", "in_doubt"):
                journal.append(payload, evidence)
        if session and session.last_bill and not isinstance(cause, LeaseLost):
            _bill_if_unrecorded(journal, *session.last_bill)
        # A call that is still open is an earlier driver's, which may be alive. A lapse tells the next one so.
        if _is_still_held(lease) and not state.calls("started"):
            journal.set_columns(**leases.RELEASED, wake_ms=max(state.retry_at_ms, wake_ms))


def _bill_if_unrecorded(journal: Journal, after: int, bill: dict[str, Any]) -> None:
    since = (event.payload for event in events_between(journal.run, after))
    recorded = ((it.usage, it.latency_ms) for it in since if isinstance(it, e.ModelCall))
    if bill["usage"] is not None and (bill["usage"], bill["latency_ms"]) not in recorded:
        why = "The worker that asked was cut off from the record before it had stored the answer."
        journal.append(e.ModelFaulted("stale_worker", **bill), journal.prepare(why))


def _is_still_held(lease: Lease) -> bool:
    return Run.objects.filter(pk=lease.run.pk, fence=lease.fence).exists()


def _report(session: Session, call: CallInHand, cause: Exception) -> Entry:
    start, tool = call.start, call.start.allowed.tool
    if call.outcome and tool.effect != "read":
        ending = ending_of(session, start, call.outcome, 0)
        if isinstance(ending, Result):
            return e.LateResult(start.seq, tool.name, ending.payload.outcome, ending.payload.size), ending.evidence
        return ending.payload, ending.evidence
    when = "after" if call.begun else "before"
    why = session.journal.prepare(f"The call's driver was cut off {when} making it, as {_in_words(cause)}.")
    return e.CallInterrupted(start.call, tool.name, "cut_off" if call.begun else "not_started", len(why.content)), why


def _in_words(cause: Exception) -> str:
    """The model and reviewers read this, so hosts and paths are left to the log."""
    if isinstance(cause, LeaseLost):
        return "another had taken the run"
    if isinstance(cause, OSError):
        return "a disk was full"
    return "the blob store failed" if isinstance(cause, StoreDown) else "the database failed"


def _pause_ms(cause: Exception) -> int:
    """A full disk may take this commit and refuse the next, and each try may cost a reply."""
    sqlstate = getattr(cause.__cause__, "sqlstate", "")
    return 0 if sqlstate is None or sqlstate.startswith(_CUT_OFF) else int(settings.AGENTOPS_LEASE_SECONDS * 1000)
