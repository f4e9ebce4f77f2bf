"""Running calls that have been started, and turning how each ended into an event that is ready to append."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from access.transactions import give_back_connection
from compaction.memory import Pager, Unanswerable
from compaction.messages import render
from compaction.structured import page_allowance
from compaction.wire import Call
from evidence.writing import JSON, TEXT, Draft
from runs.engine import crashpoints
from runs.engine.results import Result, make_result, prepare_output
from runs.engine.session import Session
from runs.monitoring.log_context import about_this_run
from runs.record import events as e
from runs.record.journal import Entry
from runs.record.ledger import idempotency_key
from runs.tools.builtins import BUILT_IN
from runs.tools.deliverable_tool import write_deliverable
from runs.tools.finding_tool import record_finding
from runs.tools.gate import Allowed
from runs.tools.keeping import KEEPING
from runs.tools.lookups import Lookups
from runs.tools.pools import ToolRunner
from runs.tools.processes import CallContext, Outcome

_REPORTING = {"record_finding": record_finding, "write_deliverable": write_deliverable}


@dataclass(frozen=True)
class Started:
    call: int
    seq: int
    asked: Call
    allowed: Allowed
    arguments_ref: str


@dataclass(frozen=True)
class Interrupted:
    payload: e.CallInterrupted
    evidence: Draft
    before: Sequence[Entry] = ()


def call_context(session: Session, allowed: Allowed) -> CallContext:
    key = idempotency_key(session.run, allowed.tool.shares_ledger, allowed.key)
    final = session.state.deliverable if allowed.tool.after_acceptance else None
    abort = session.cancellation.of_call(allowed.tool.effect)
    return CallContext(
        session.run.uid, session.inputs, key, abort, render([final.span], session.texts) if final else None
    )


def execute(session: Session, started: list[Started]) -> list[Result | Interrupted]:
    crashpoints.reach("before_tools")
    if session.conduct.director:
        session.conduct.director.before_tools(session)
    outcomes = _run_in_processes(session, [start for start in started if start.allowed.tool.python != BUILT_IN])
    return [
        ending_of(session, start, *outcomes[start.call]) if start.call in outcomes else built_in_result(session, start)
        for start in started
    ]


def _run_in_processes(session: Session, started: list[Started]) -> dict[int, tuple[Outcome, int]]:
    if not started:
        return {}
    runner = session.runner
    contexts = [call_context(session, start.allowed) for start in started]
    give_back_connection()

    def run(start: Started, context: CallContext) -> tuple[int, tuple[Outcome, int]]:
        began = time.monotonic()
        in_hand = session.in_hand[start.arguments_ref]
        in_hand.begun = True
        in_hand.outcome = outcome = _call(runner, start.allowed, context)
        return start.call, (outcome, _since(began))

    if len(started) == 1:
        return dict(map(run, started, contexts))
    threads = ThreadPoolExecutor(len(started))
    try:
        return dict(threads.map(about_this_run(run), started, contexts))
    finally:
        # Ctrl-C must not wait for the slowest tool.
        threads.shutdown(wait=False)


def _since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def _call(runner: ToolRunner, allowed: Allowed, context: CallContext) -> Outcome:
    if allowed.check_first:
        checked = runner.check(allowed.tool, allowed.arguments, context)
        if checked.kind == "ok" and not allowed.repeat:
            return checked
        if checked.kind != "absent":
            why = b"It failed before, and its check cannot tell whether it took effect then: " + checked.content
            return Outcome("raised", why, TEXT, in_doubt=True)
    return runner.call(allowed.tool, allowed.arguments, context)


def built_in_result(session: Session, start: Started) -> Result:
    name, arguments = start.allowed.tool.name, start.allowed.arguments
    began = time.monotonic()
    try:
        if name in KEEPING:
            keeping = session.keeping
            kept = _REPORTING[name](keeping, arguments) if name in _REPORTING else keeping.keep(name, arguments)
            entries = [(kept.payload, kept.evidence), *kept.more]
            return make_result(session, start.call, name, "ok", kept.answer.encode(), before=entries)
        pager = Pager(page_allowance(session.estimated_budget, session.state.reply_calls), session.count)
        page = Lookups(session.task, session.definition, pager).answer(name, arguments)
    except Unanswerable as error:
        return make_result(session, start.call, name, "refused", str(error).encode(errors="replace"))
    return make_result(session, start.call, name, "ok", page.content, sources=page.sources, latency_ms=_since(began))


def attached(session: Session, call: int, tool: str, outcome: Outcome) -> list[Entry]:
    if not outcome.attachment:
        return []
    evidence = prepare_output(session, tool, outcome.attachment, JSON)
    return [(e.ToolAttached(call, len(evidence.content)), evidence)]


def ending_of(session: Session, start: Started, outcome: Outcome, latency_ms: int) -> Result | Interrupted:
    name = start.allowed.tool.name
    match outcome.kind:
        case "timeout" | "crashed" | "not_started":
            why = prepare_output(session, name, outcome.content)
            return Interrupted(e.CallInterrupted(start.call, name, outcome.kind, len(why.content)), why)
        case "raised" if outcome.in_doubt:
            why = prepare_output(session, name, outcome.content)
            unsure = e.CallInterrupted(start.call, name, "unsure", len(why.content))
            return Interrupted(unsure, why, attached(session, start.call, name, outcome))
        case "raised":
            failure: e.Outcome = "passing" if outcome.passing else "failed"
            return make_result(
                session,
                start.call,
                name,
                failure,
                outcome.content,
                trace=outcome.trace,
                before=attached(session, start.call, name, outcome),
                latency_ms=latency_ms,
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
        before=attached(session, start.call, name, outcome),
        latency_ms=latency_ms,
        full_size=outcome.full_size,
    )
