"""Results for calls that no tool has to run for."""

from typing import cast

from runs.engine.results import Result, from_evidence, make_result
from runs.engine.session import Session
from runs.models import Attempt
from runs.record import events as e
from runs.record import ledger
from runs.record.state import OpenCall
from runs.tools.gate import Allowed

# A call that times out or crashes this often fails, however safe it is to repeat.
MAX_BREAKDOWNS = 2


def refusal(session: Session, call: OpenCall, tool: str, reason: str) -> Result:
    return make_result(session, call.call, tool, "refused", reason.encode(errors="replace"))


def known_result(session: Session, call: OpenCall) -> Result | None:
    if settlement := call.settlement:
        preface = ""
        if settlement.outcome == "refused":
            preface = "[A person rejected this call, and it did not run.] "
        elif call.tool == "ask":
            preface = "[A person answered.] "
        elif settlement.by_person:
            found = "took effect" if settlement.outcome == "ok" else "did not take effect"
            preface = f"[The call was interrupted. An operator found that it {found}.] "
        return from_evidence(session, call.call, call.tool, settlement.outcome, settlement.text, preface)
    if call.breakdowns >= MAX_BREAKDOWNS and call.explanation:
        tried = f"[Tried {call.breakdowns} times.] "
        return from_evidence(session, call.call, call.tool, "passing", call.explanation, tried)
    return None


def earlier_result(session: Session, call: OpenCall, earlier: Attempt) -> Result:
    other_run = None if earlier.run_id == session.run.pk else earlier.made_in
    where = f"step {earlier.step}" + (f" of {other_run}" if other_run else "")
    key = session.tools[earlier.tool].key
    same = f"a call with this same {' and '.join(key)}" if key else "this same call"
    outcome: e.Outcome = "ok" if earlier.outcome == "ok" else "failed"
    preface = f"[Not run again: {where} made {same}. Its result follows.]\n"
    if earlier.outcome == ledger.VETOED:
        preface = f"[Not run: after {where}, an operator decided that it must not run. No reason changes that.]\n"
    elif earlier.outcome == ledger.REJECTED:
        preface = f"[Not run: a person rejected {same} at {where}. With retry_reason, they are asked again.]\n"
    elif outcome != "ok":
        preface = f"[Not run again: {same} failed at {where}. To try again, give retry_reason.]\n"
    text = ledger.outcome_of(earlier)
    return from_evidence(
        session, call.call, earlier.tool, outcome, text, preface, earlier=earlier.seq, earlier_run=other_run
    )


def stubbed_result(session: Session, call: OpenCall, allowed: Allowed) -> Result | None:
    """What the same call really gave, if the record has that. None for a call that is really to be made."""
    tool = allowed.tool
    if session.conduct.director:
        return session.conduct.director.stand_in_for(session, call, allowed)
    if not session.run.stub_ledger or tool.effect == "read":
        return None
    real = ledger.weightiest_attempt(ledger.real_ledger_id(session.run, tool.shares_ledger), allowed.key)
    return stubbed_from(session, call, tool.name, real if real and real.outcome in ("ok", "failed") else None)


def stubbed_from(session: Session, call: OpenCall, tool: str, real: Attempt | None) -> Result:
    if real is None:
        content = f"[Stubbed] {tool} was not really called. Go on as if it had succeeded."
        return make_result(session, call.call, tool, "ok", content.encode(), stubbed=True)
    outcome = cast(e.Outcome, real.outcome)
    return from_evidence(session, call.call, tool, outcome, ledger.outcome_of(real), "", stubbed=True)
