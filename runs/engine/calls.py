"""A reply's tool calls, in order: each start is committed before the tool runs, and each result after.

Neighbouring reads and subtasks run side by side. An effect runs alone, so a crash leaves at most one in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from compaction.memory import Unanswerable
from compaction.wire import Call
from runs.engine import crashpoints, delegating, guards
from runs.engine.answering import earlier_result, known_result, refusal, stubbed_result
from runs.engine.approving import hold_for_approval
from runs.engine.executing import Interrupted, Started, built_in_result, execute
from runs.engine.holding import find_hold, stop_at
from runs.engine.results import Result, append_result, make_result
from runs.engine.session import CallInHand, Session, stop
from runs.record import events as e
from runs.record.reading import MAX_SEQ
from runs.record.state import APPROVAL, QUESTION, OpenCall
from runs.tools.gate import Allowed, AlreadyDone, Refused
from runs.tools.grounding import ungrounded

MAX_PARALLEL_READS = 8
# Each of these changes what the calls after it may do, or waits for a person.
_ALONE = ("milestone", "ask", "submit_result", "record_finding", "write_deliverable")
# A reviewer writes beside the agent, so this one is checked and stored in one commit.
_UNDER_LOCK = ("write_deliverable",)


@dataclass(frozen=True)
class Asked:
    call: Call
    reading: Allowed | Refused
    ungrounded: Sequence[str]


def read_calls(session: Session, calls: Sequence[Call], reply_seq: int = MAX_SEQ) -> list[Asked]:
    """The slow part of the gate's work, which must not hold the write lock."""
    asked = []
    for call in calls:
        reading, missing = session.gate.read(call), []
        if isinstance(reading, Allowed):
            missing = ungrounded(session.run, session.state, reading.tool, reading.arguments, reply_seq)
        asked.append(Asked(call, reading, missing))
    return asked


def start_calls(session: Session, asked: Sequence[Asked]) -> list[Started]:
    """Call inside a commit. Answers the calls that need no tool, and starts the next that do."""
    state = session.state
    if state.status != "running" or session.conduct.stopping() or session.checked != session.standing:
        return []
    started: list[Started] = []
    for call in list(state.open_calls):
        if call.status == "delegated":
            continue
        one = _as_it_stands(session, call, asked)
        tool = one.reading.tool if isinstance(one.reading, Allowed) else None
        alone = tool is not None and (tool.effect != "read" or tool.name in _ALONE)
        busy = bool(started or state.calls("delegated"))
        if call.status == "in_doubt" or len(started) == MAX_PARALLEL_READS or (busy and alone):
            break
        if result := known_result(session, call):
            append_result(session, result, one.call, call.key)
        elif call.status == "awaiting" or not _take_on(session, call, one, started, busy):
            if not busy and call.status == "awaiting":
                _wait_for_people(session, asked)
            break
        elif alone and started:
            break
    return started


def _take_on(session: Session, call: OpenCall, one: Asked, started: list[Started], busy: bool) -> bool:
    """Answers, delegates or starts the call. False if it must wait, as must those after it."""
    journal = session.journal
    if halt := guards.before_call(session.state, call.call):
        if not busy:
            stop(journal, "halted", halt.cause, halt.why)
        return False
    decision = _decide(session, call, one)
    if isinstance(decision, Refused):
        append_result(session, refusal(session, call, decision.tool, decision.reason), one.call)
    elif isinstance(decision, AlreadyDone):
        append_result(session, earlier_result(session, call, decision.attempt), one.call, decision.attempt.key)
    elif stubbed := stubbed_result(session, call, decision):
        _start(session, call, one.call, decision)
        append_result(session, stubbed, one.call, decision.key)
    elif hold := find_hold(journal, decision.tool.name):
        if not busy:
            stop_at(journal, hold)
        return False
    elif hold_for_approval(session, call, one.call, decision):
        return False
    elif decision.tool.name in ("delegate", "ask"):
        try:
            return _pass_on(session, call, one.call, decision)
        except Unanswerable as error:
            append_result(session, refusal(session, call, decision.tool.name, str(error)), one.call)
    elif decision.tool.name in _UNDER_LOCK:
        start = _start(session, call, one.call, decision)
        journal.flush()
        append_result(session, built_in_result(session, start), one.call, decision.key)
    else:
        started.append(start := _start(session, call, one.call, decision))
        session.in_hand[start.arguments_ref] = CallInHand(start)
    return True


def _decide(session: Session, call: OpenCall, one: Asked) -> Allowed | Refused | AlreadyDone:
    if not isinstance(allowed := one.reading, Allowed):
        return allowed
    # A call that is starting again has passed the gate, and the ledger's entry is its own.
    if call.started:
        return replace(allowed, key=call.key, repeat=call.repeat)
    return session.gate.decide(allowed, one.ungrounded, call.undoes)


def _pass_on(session: Session, call: OpenCall, asked: Call, allowed: Allowed) -> bool:
    """To a subtask or to a person."""
    if allowed.tool.name == "delegate":
        if known := delegating.known_result(session, call, allowed.key):
            append_result(session, known, asked, allowed.key)
        return bool(known) or delegating.start(session, call, asked, allowed.arguments, allowed.key)
    question = session.keeping.question(call.call, allowed.arguments)
    session.journal.append(question.payload, question.evidence)
    if call.status != "awaiting":
        append_result(session, make_result(session, call.call, "ask", "ok", question.answer.encode()), asked)
    return call.status != "awaiting"


def _as_it_stands(session: Session, call: OpenCall, asked: Sequence[Asked]) -> Asked:
    """What a person wrote needs no other source."""
    if call.edited is None:
        return asked[call.call]
    edited = session.as_it_stands(call)
    return Asked(edited, session.gate.read(edited), ())


def _wait_for_people(session: Session, asked: Sequence[Asked]) -> None:
    """The later calls wait their turn, but their approvals are asked for now, so that a person is called once."""
    first, *later = session.state.open_calls
    for call in later if not session.run.stub_ledger else ():
        one = _as_it_stands(session, call, asked)
        if call.status == "pending" and isinstance(one.reading, Allowed) and one.reading.tool.approval:
            decision = _decide(session, call, one)
            if isinstance(decision, Allowed):
                hold_for_approval(session, call, one.call, decision)
    others = len(session.state.calls("awaiting")) - 1
    why = "The agent has a question" if first.tool == "ask" else f"A call of {first.tool} waits for approval"
    cause = QUESTION if first.tool == "ask" else APPROVAL
    stop(session.journal, "waiting", cause, why + (f", with {others} more." if others else "."))


def _start(session: Session, call: OpenCall, asked: Call, allowed: Allowed) -> Started:
    journal, tool = session.journal, allowed.tool
    if tool.effect != "read":
        journal.checkpoint("effect")
    arguments = session.arguments_of(asked)
    size = len(arguments.content)
    start = e.CallStarted(call.call, tool.name, size, tool.effect, allowed.key, tool.shares_ledger, allowed.repeat)
    return Started(call.call, journal.append(start, arguments).seq, asked, allowed, arguments.ref)


def run_calls(session: Session, asked: Sequence[Asked], started: list[Started]) -> None:
    """Runs what has been started, and goes on until no call can start."""
    while started:
        endings = execute(session, started)
        crashpoints.reach("tools_returned")
        with session.journal.commit():
            for start, ending in zip(started, endings, strict=True):
                _append_ending(session, start, ending)
            ended, started = started, start_calls(session, asked)
        for start in ended:
            del session.in_hand[start.arguments_ref]
        crashpoints.reach("results_committed")


def _append_ending(session: Session, start: Started, ending: Result | Interrupted) -> None:
    journal = session.journal
    if isinstance(ending, Result):
        append_result(session, ending, start.asked, start.allowed.key)
        if ending.payload.tool == "milestone" and ending.payload.outcome == "ok":
            journal.checkpoint("phase")
        return
    for entry in (*ending.before, (ending.payload, ending.evidence)):
        journal.append(*entry)
    if ending.payload.cause == "not_started":
        readable = ending.evidence.label <= session.run.label
        why = ending.evidence.content.decode(errors="replace") if readable else f"see {ending.evidence.ref}."
        stop(journal, "failed", "tool_unavailable", f"{ending.payload.tool} could not start: {why}")
