"""Calls that started and never reported back."""

import time
from dataclasses import replace

from access.transactions import give_back_connection
from runs.clock import now_ms
from runs.engine.executing import attached, call_context
from runs.engine.leases import Holder
from runs.engine.results import prepare_output
from runs.engine.session import Session, stop
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.state import IN_DOUBT, OpenCall
from runs.tools.gate import Allowed
from runs.tools.processes import Outcome

_NAP_SECONDS = 0.5
_WHAT_HAPPENED: dict[e.Interruption, str] = {
    "timeout": "it timed out",
    "crashed": "its process crashed",
    "unsure": "it ended in a way that leaves this open",
    "worker_died": "its worker ended while it was running",
    "worker_lost": "its worker stopped answering, and may still be running it",
    "cut_off": "its driver was cut off from the record",
}


def mark_interrupted(journal: Journal, previous: Holder) -> None:
    """Call inside a new driver's first commit."""
    cause: e.Interruption = "worker_lost" if previous == "lapsed" else "worker_died"
    for call in journal.state.calls("started"):
        why = journal.prepare(f"The call has no result: {_WHAT_HAPPENED[cause]}.")
        journal.append(e.CallInterrupted(call.call, call.tool, cause, len(why.content)), why)


def resolve(session: Session, call: OpenCall) -> None:
    """The tool's own check settles the doubt if it can; otherwise the run waits for an operator."""
    journal = session.journal
    tool = session.tools[call.tool]
    if tool.check and (wait := tool.check_after_seconds - (now_ms() - call.interrupted_ms) / 1000) > 0:
        # In naps, so that the driver still notices a pause, or that its process is stopping.
        give_back_connection()
        time.sleep(min(wait, _NAP_SECONDS))
        journal.catch_up()
        return
    explanation, checked = call.explanation, _check(session, call)
    with journal.commit():
        # A lost worker that has since said how the call ended may have made it after the check looked.
        if call.status != "in_doubt" or call.explanation != explanation:
            return
        # A worker that may be alive could still do it after the check has looked.
        trusted_absence = checked and checked.kind == "absent" and call.interruption != "worker_lost"
        # What it finds of an effect that is being repeated may be the earlier one.
        if checked and ((checked.kind == "ok" and not call.repeat) or trusted_absence):
            verdict: e.Verdict = "happened" if checked.kind == "ok" else "run_again"
            answer = prepare_output(session, call.tool, checked.content, checked.media_type)
            for entry in attached(session, call.call, call.tool, checked):
                journal.append(*entry)
            journal.append(e.CallChecked(call.call, call.tool, verdict, "check", len(answer.content)), answer)
            return
        assert call.interruption is not None
        why = f"{call.tool} may or may not have taken effect: {_WHAT_HAPPENED[call.interruption]}."
        if checked and checked.kind == "absent":
            why += " Its check has found no trace of it so far."
        elif checked and checked.kind == "ok":
            why += " Its check has found one, but that may be the earlier call with the same arguments."
        elif checked:
            error = prepare_output(session, call.tool, checked.content)
            quoted = f": {error.content[:500].decode(errors='replace')}" if error.label <= session.run.label else "."
            why += f" Its check could not tell{quoted}"
        stop(journal, "waiting", IN_DOUBT, why)


def _check(session: Session, call: OpenCall) -> Outcome | None:
    if not session.tools[call.tool].check:
        return None
    allowed = session.gate.read(session.as_it_stands(call))
    if not isinstance(allowed, Allowed):
        # Part of its arguments has been erased, so the check would look for something else.
        return None
    runner, context = session.runner, call_context(session, replace(allowed, key=call.key))
    give_back_connection()
    return runner.check(allowed.tool, allowed.arguments, context)
