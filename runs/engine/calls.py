"""A reply's tool calls, in order: each start is committed before the tool runs, and each result after.

Neighbouring reads run side by side. A call with an effect runs alone, so a crash leaves at most one in doubt.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from access.errors import BadInput
from access.transactions import give_back_connection
from compaction.messages import Span
from compaction.wire import read_reply
from evidence.writing import JSON, TEXT, Draft
from runs.engine import crashpoints, guards
from runs.engine.results import Result, allowance, from_evidence, make_result
from runs.engine.session import Session, stop
from runs.models import Attempt
from runs.record import events as e
from runs.record.journal import Journal, LeaseLost
from runs.record.state import OpenCall
from runs.tools import gate
from runs.tools.builtins import BUILTINS, Memory
from runs.tools.processes import CallContext, Outcome

MAX_PARALLEL_READS = 8
# A call that times out or crashes this often fails, however safe it is to repeat.
MAX_BREAKDOWNS = 2


@dataclass(frozen=True)
class Started:
    call: int
    seq: int
    allowed: gate.Allowed


@dataclass(frozen=True)
class Interrupted:
    payload: e.CallInterrupted
    evidence: Draft


def call_context(session: Session, key: str) -> CallContext:
    idempotency_key = session.run.workspace.digest(f"{session.run.uid} {key}".encode()).hex()
    return CallContext(session.run.uid, session.inputs, idempotency_key)


def start_calls(session: Session) -> list[Started]:
    """Call inside a commit. Answers the calls that need no tool, and starts the next that do."""
    journal, state = session.journal, session.state
    if not state.open_calls or state.status != "running" or session.conduct.stopping():
        return []
    assert state.reply is not None
    asked = read_reply(state.reply, session.texts).tool_calls
    started: list[Started] = []
    for call in list(state.open_calls):
        if call.status == "in_doubt" or len(started) == MAX_PARALLEL_READS:
            break
        if result := _known_result(session, call):
            journal.append(result.payload, result.evidence)
            continue
        if halt := guards.before_call(state, call.call):
            if not started:
                stop(journal, "halted", halt.cause, halt.why)
            break
        decision = gate.decide(session.run, session.tools, asked[call.call], ran_before=bool(call.started))
        if not isinstance(decision, gate.Allowed):
            result = _gate_result(session, call, decision)
            journal.append(result.payload, result.evidence)
            continue
        tool = decision.tool
        if tool.effect != "read":
            if started:
                break
            journal.checkpoint("effect")
        arguments = journal.prepare(asked[call.call].function.arguments, JSON)
        event = journal.append(
            e.CallStarted(call.call, tool.name, len(arguments.content), tool.effect, decision.key), arguments
        )
        started.append(Started(call.call, event.seq, decision))
        if tool.effect != "read":
            break
    return started


def _known_result(session: Session, call: OpenCall) -> Result | None:
    if settlement := call.settlement:
        preface = ""
        if settlement.by_person:
            found = "took effect" if settlement.outcome == "ok" else "did not take effect"
            preface = f"[The call was interrupted. An operator found that it {found}.] "
        return from_evidence(session, call.call, call.tool, settlement.outcome, settlement.text, preface)
    if call.breakdowns >= MAX_BREAKDOWNS and call.explanation:
        text = Span(call.explanation, 0, len(session.texts(call.explanation) or b""))
        return from_evidence(session, call.call, call.tool, "passing", text, f"[Tried {call.breakdowns} times.] ")
    return None


def _gate_result(session: Session, call: OpenCall, decision: gate.Refused | gate.AlreadyDone) -> Result:
    if isinstance(decision, gate.Refused):
        return make_result(session, call.call, decision.tool, "refused", decision.reason.encode(errors="replace"))
    earlier: Attempt = decision.attempt
    text = Span(earlier.result_ref, 0, earlier.result_size)
    if earlier.outcome == "ok":
        preface = f"[Not run again: step {earlier.step} made this same call. Its result follows.]\n"
        return from_evidence(session, call.call, earlier.tool, "ok", text, preface, earlier=earlier.seq)
    preface = f"[Not run again: this same call failed at step {earlier.step}. To try again, give retry_reason.]\n"
    return from_evidence(session, call.call, earlier.tool, "failed", text, preface, earlier=earlier.seq)


def run_calls(session: Session, started: list[Started]) -> None:
    """Runs what has been started, and goes on until no call can start."""
    journal = session.journal
    while started:
        endings = _execute(session, started)
        crashpoints.reach("tools_returned")
        try:
            with journal.commit():
                for ending in endings:
                    journal.append(ending.payload, ending.evidence)
                    if isinstance(ending, Interrupted) and ending.payload.cause == "not_started":
                        why = ending.evidence.content.decode(errors="replace")
                        stop(journal, "failed", "tool_unavailable", f"{ending.payload.tool} could not start: {why}")
                started = start_calls(session)
        except LeaseLost:
            _keep_late_results(session, started, endings)
            raise
        crashpoints.reach("results_committed")


def _execute(session: Session, started: list[Started]) -> list[Result | Interrupted]:
    own = [start for start in started if start.allowed.tool.name not in BUILTINS]
    outcomes: dict[int, tuple[Outcome, int]] = {}
    crashpoints.reach("before_tools")
    if own:
        runner = session.runner
        contexts = {start.call: call_context(session, start.allowed.key) for start in own}
        give_back_connection()

        def run(start: Started) -> None:
            began = time.monotonic()
            outcome = runner.call(start.allowed.tool, start.allowed.arguments, contexts[start.call])
            outcomes[start.call] = outcome, round((time.monotonic() - began) * 1000)

        if len(own) == 1:
            run(own[0])
        else:
            threads = ThreadPoolExecutor(len(own))
            try:
                list(threads.map(run, own))
            finally:
                # Ctrl-C must not wait for the slowest tool.
                threads.shutdown(wait=False)
    return [
        _ending(session, start, *outcomes[start.call]) if start.call in outcomes else _built_in(session, start)
        for start in started
    ]


def _built_in(session: Session, start: Started) -> Result:
    name = start.allowed.tool.name
    try:
        page = Memory(session.run, session.texts, session.count, allowance(session)).answer(
            name, start.allowed.arguments
        )
    except BadInput as error:
        return make_result(session, start.call, name, "refused", str(error).encode())
    return make_result(session, start.call, name, "ok", page.content, sources=page.sources)


def _ending(session: Session, start: Started, outcome: Outcome, latency_ms: int) -> Result | Interrupted:
    name = start.allowed.tool.name
    match outcome.kind:
        case "timeout" | "crashed" | "not_started":
            interrupted = e.CallInterrupted(start.call, name, outcome.kind)
            return Interrupted(interrupted, session.journal.prepare(outcome.content))
        case "raised":
            failure: e.Outcome = "passing" if outcome.passing else "failed"
            return make_result(
                session, start.call, name, failure, outcome.content, trace=outcome.trace, latency_ms=latency_ms
            )
    preface = ""
    if outcome.full_size:
        preface = f"[Cut: the tool returned {outcome.full_size:,} bytes, and only the first are kept.]\n"
    return make_result(
        session,
        start.call,
        name,
        "ok",
        outcome.content,
        media_type=outcome.media_type or TEXT,
        preface=preface,
        latency_ms=latency_ms,
        full_size=outcome.full_size,
    )


def _keep_late_results(session: Session, started: list[Started], endings: list[Result | Interrupted]) -> None:
    """This driver's events are refused, but what its tool did is the best answer to the doubt that it left."""
    journal = Journal.reopened(session.run)
    with journal.commit():
        for start, ending in zip(started, endings, strict=True):
            if isinstance(ending, Result) and start.allowed.tool.effect != "read":
                result = ending.payload
                journal.append(e.LateResult(start.seq, result.tool, result.outcome, result.size), ending.evidence)
