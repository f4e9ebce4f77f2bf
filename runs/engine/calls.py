"""A reply's tool calls, in order: each start is committed before the tool runs, and each result after.

Neighbouring reads run side by side. A call with an effect runs alone, so a crash leaves at most one in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from compaction.messages import Span
from compaction.wire import Call
from evidence.writing import JSON
from runs.engine import crashpoints, guards
from runs.engine.approving import hold_for_approval
from runs.engine.executing import Interrupted, Started, execute
from runs.engine.results import Result, append_result, from_evidence, make_result
from runs.engine.session import Session, stop
from runs.models import Attempt
from runs.record import events as e
from runs.record.journal import Journal, LeaseLost
from runs.record.ledger import REJECTED, VETOED
from runs.record.reading import MAX_SEQ
from runs.record.state import APPROVAL, OpenCall
from runs.tools.gate import Allowed, AlreadyDone, Refused
from runs.tools.grounding import ungrounded

MAX_PARALLEL_READS = 8
# A call that times out or crashes this often fails, however safe it is to repeat.
MAX_BREAKDOWNS = 2


@dataclass(frozen=True)
class Asked:
    call: Call
    reading: Allowed | Refused
    ungrounded: Sequence[str]


def read_calls(session: Session, calls: Sequence[Call], reply_seq: int = MAX_SEQ) -> list[Asked]:
    """The slow part of the gate's work, which must not hold the write lock."""
    asked = []
    for call in calls:
        reading = session.gate.read(call)
        missing = (
            ungrounded(session.run, reading.tool, reading.arguments, reply_seq) if isinstance(reading, Allowed) else ()
        )
        asked.append(Asked(call, reading, missing))
    return asked


def start_calls(session: Session, asked: Sequence[Asked]) -> list[Started]:
    """Call inside a commit. Answers the calls that need no tool, and starts the next that do."""
    journal, state = session.journal, session.state
    if state.status != "running" or session.conduct.stopping():
        return []
    started: list[Started] = []
    for call in list(state.open_calls):
        one = _as_it_stands(session, call, asked)
        decision: Allowed | Refused | AlreadyDone = one.reading
        alone = isinstance(decision, Allowed) and (decision.tool.effect != "read" or decision.tool.name == "milestone")
        if call.status == "in_doubt" or len(started) == MAX_PARALLEL_READS or (started and alone):
            break
        if result := _known_result(session, call):
            append_result(session, result, one.call, call.key)
            continue
        if call.status == "awaiting":
            _wait_for_approvals(session, asked, started)
            break
        if halt := guards.before_call(state, call.call):
            if not started:
                stop(journal, "halted", halt.cause, halt.why)
            break
        # A call that is starting again has passed the gate, and the ledger's entry is its own.
        if isinstance(decision, Allowed) and not call.started:
            decision = session.gate.decide(decision, one.ungrounded)
        if isinstance(decision, Refused):
            refusal = make_result(
                session, call.call, decision.tool, "refused", decision.reason.encode(errors="replace")
            )
            append_result(session, refusal, one.call)
        elif isinstance(decision, AlreadyDone):
            append_result(session, _earlier_result(session, call, decision.attempt), one.call, decision.attempt.key)
        elif not call.started and hold_for_approval(session, call, one.call, decision):
            _wait_for_approvals(session, asked, started)
            break
        else:
            started.append(_start(session, call, one.call, decision))
            if alone:
                break
    return started


def _as_it_stands(session: Session, call: OpenCall, asked: Sequence[Asked]) -> Asked:
    """What a person wrote needs no other source."""
    if call.edited is None:
        return asked[call.call]
    edited = session.as_edited(call, asked[call.call].call)
    return Asked(edited, session.gate.read(edited), ())


def _wait_for_approvals(session: Session, asked: Sequence[Asked], started: list[Started]) -> None:
    """The later calls wait their turn, but their approvals are asked for now, so that a person is called once."""
    if started:
        return
    first, *later = session.state.open_calls
    for call in later:
        one = _as_it_stands(session, call, asked)
        if call.status == "pending" and isinstance(one.reading, Allowed) and one.reading.tool.approval:
            decision = session.gate.decide(one.reading, one.ungrounded)
            if isinstance(decision, Allowed):
                hold_for_approval(session, call, one.call, decision)
    others = len(session.state.calls("awaiting")) - 1
    stop(
        session.journal,
        "waiting",
        APPROVAL,
        f"A call of {first.tool} waits for approval" + (f", with {others} more." if others else "."),
    )


def _start(session: Session, call: OpenCall, asked: Call, allowed: Allowed) -> Started:
    journal, tool = session.journal, allowed.tool
    if tool.effect != "read":
        journal.checkpoint("effect")
    arguments = journal.prepare(asked.function.arguments, JSON)
    start = e.CallStarted(call.call, tool.name, len(arguments.content), tool.effect, allowed.key, tool.shares_ledger)
    return Started(call.call, journal.append(start, arguments).seq, asked, allowed)


def _known_result(session: Session, call: OpenCall) -> Result | None:
    if settlement := call.settlement:
        preface = ""
        if settlement.outcome == "refused":
            preface = "[A person rejected this call, and it did not run.] "
        elif settlement.by_person:
            found = "took effect" if settlement.outcome == "ok" else "did not take effect"
            preface = f"[The call was interrupted. An operator found that it {found}.] "
        return from_evidence(session, call.call, call.tool, settlement.outcome, settlement.text, preface)
    if call.breakdowns >= MAX_BREAKDOWNS and call.explanation:
        text = Span(call.explanation, 0, len(session.texts(call.explanation) or b""))
        return from_evidence(session, call.call, call.tool, "passing", text, f"[Tried {call.breakdowns} times.] ")
    return None


def _earlier_result(session: Session, call: OpenCall, earlier: Attempt) -> Result:
    text = Span(earlier.result_ref, 0, earlier.result_size)
    other_run = None if earlier.run_id == session.run.pk else earlier.run.uid
    where = f"step {earlier.step}" + (f" of {other_run}" if other_run else "")
    key = session.tools[earlier.tool].key
    same = f"a call with this same {' and '.join(key)}" if key else "this same call"
    outcome: e.Outcome = "ok" if earlier.outcome == "ok" else "failed"
    preface = f"[Not run again: {where} made {same}. Its result follows.]\n"
    if earlier.outcome == VETOED:
        preface = f"[Not run: after {where}, an operator decided that it must not run. No reason changes that.]\n"
    elif earlier.outcome == REJECTED:
        preface = f"[Not run: a person rejected {same} at {where}. With retry_reason, they are asked again.]\n"
    elif outcome != "ok":
        preface = f"[Not run again: {same} failed at {where}. To try again, give retry_reason.]\n"
    return from_evidence(
        session, call.call, earlier.tool, outcome, text, preface, earlier=earlier.seq, earlier_run=other_run
    )


def run_calls(session: Session, asked: Sequence[Asked], started: list[Started]) -> None:
    """Runs what has been started, and goes on until no call can start."""
    while started:
        endings = execute(session, started)
        crashpoints.reach("tools_returned")
        try:
            with session.journal.commit():
                for start, ending in zip(started, endings, strict=True):
                    _append_ending(session, start, ending)
                started = start_calls(session, asked)
        except LeaseLost:
            _keep_late_results(session, started, endings)
            raise
        crashpoints.reach("results_committed")


def _append_ending(session: Session, start: Started, ending: Result | Interrupted) -> None:
    journal = session.journal
    if isinstance(ending, Result):
        append_result(session, ending, start.asked, start.allowed.key)
        if ending.payload.tool == "milestone" and ending.payload.outcome == "ok":
            journal.checkpoint("phase")
        return
    journal.append(ending.payload, ending.evidence)
    if ending.payload.cause == "not_started":
        why = ending.evidence.content.decode(errors="replace")
        stop(journal, "failed", "tool_unavailable", f"{ending.payload.tool} could not start: {why}")


def _keep_late_results(session: Session, started: list[Started], endings: list[Result | Interrupted]) -> None:
    """This driver's events are refused, but what its tool did is the best answer to the doubt that it left."""
    journal = Journal.reopened(session.run)
    with journal.commit():
        for start, ending in zip(started, endings, strict=True):
            if isinstance(ending, Result) and start.allowed.tool.effect != "read":
                result = ending.payload
                journal.append(e.LateResult(start.seq, result.tool, result.outcome, result.size), ending.evidence)
