"""One step: ask the model, and commit its reply together with the start of its first calls."""

from access.secrets.screening import Screened
from compaction.wire import Reply
from evidence.writing import JSON
from runs.engine import calls, concluding, crashpoints
from runs.engine.executing import Started
from runs.engine.requests import Answer, bill_stale_answer, record_fault, send
from runs.engine.screened_replies import screened_reply
from runs.engine.session import Session
from runs.record import events as e
from runs.record.journal import LeaseLost

CUT_OFF_NOTICE = "[Notice] Your last reply reached the output limit and was discarded. Take a smaller step."


def take_step(session: Session) -> None:
    body, digest = session.prompt.request()
    session.texts.forget()
    answer = send(session, body, session.definition.model, session.state.gauge.tokens)
    try:
        if answer.fault:
            _commit_fault(session, answer)
            return
        crashpoints.reach("reply_received")
        reply, screened = screened_reply(session.journal, answer.completion.reply())
        asked = calls.read_calls(session, reply.tool_calls)
        started = _commit_reply(session, answer, reply, screened, asked, digest)
    except LeaseLost:
        bill_stale_answer(session, answer)
        raise
    crashpoints.reach("reply_committed")
    calls.run_calls(session, asked, started)


def _commit_reply(
    session: Session, answer: Answer, reply: Reply, screened: Screened, asked: list[calls.Asked], request: str
) -> list[Started]:
    journal = session.journal
    evidence = journal.prepare(screened, JSON)
    tokens, sizes = reply.tokens(session.count), session.prompt.sizes(session.state.overhead_tokens)
    with journal.commit() as state:
        journal.append(
            e.ModelReplied(state.epoch, tokens, len(asked), state.faults, request, sizes, **answer.bill), evidence
        )
        concluding.conclude(session)
        return calls.start_calls(session, asked)


def _commit_fault(session: Session, answer: Answer) -> None:
    with session.journal.commit() as state:
        record_fault(session, answer)
        # The same request would most likely be cut off again.
        if answer.fault and answer.fault.cause == "output_limit" and state.bad_replies == 1:
            session.tell(e.Letter("notice", (CUT_OFF_NOTICE,)))
