"""Carrying out a policy's plan: ask for the summary, then commit it together with the new epoch."""

from compaction.messages import total_tokens
from compaction.policy import Context, OverBudget, Plan, Summary, SummaryRequest
from runs.engine import crashpoints
from runs.engine.requests import FEW_TRIES, PASSING, Answer, bill_stale_answer, record_fault, send
from runs.engine.session import Session, stop
from runs.record import events as e
from runs.record.facts import FactSource
from runs.record.journal import LeaseLost

# No request can succeed until a person acts, so the run stops and the summary is asked for again afterwards.
_BLOCKING = ("bad_key", "no_balance", "no_endpoint")


def compact_if_due(session: Session) -> bool:
    """Whether it did anything; if so, the loop starts again from its guards."""
    if session.state.just_compacted:
        return False
    context = _context(session)
    try:
        plan = session.policy.plan(context)
    except OverBudget as error:
        with session.journal.commit():
            _halt(session, error)
        return True
    if plan is None:
        return False
    if plan.summary is None:
        with session.journal.commit():
            _start_epoch(session, context, plan, None, None)
    else:
        _summarise_and_start_epoch(session, context, plan, plan.summary)
    crashpoints.reach("epoch_committed")
    return True


def _context(session: Session) -> Context:
    state, prompt = session.state, session.prompt
    return Context(
        messages=prompt.messages,
        gauge=state.gauge,
        budget=state.budget,
        overhead=state.overhead_tokens,
        rules=state.rules,
        summaries=prompt.epoch.summaries if prompt.epoch else (),
        facts=FactSource(session.run, session.texts, session.count),
        read=session.texts,
        count=session.count,
    )


def _summarise_and_start_epoch(session: Session, context: Context, plan: Plan, request: SummaryRequest) -> None:
    journal, definition = session.journal, session.definition
    model = definition.context.summary_model or definition.model
    body, digest = session.prompt.summary_request(request.prefix, request.ask, model)
    tokens = context.overhead + total_tokens([*context.messages[: request.prefix], request.ask])
    answer = send(session, body, model, tokens)
    crashpoints.reach("summary_received")
    failure, text = _judge(answer)
    evidence = journal.prepare(text, sources=tuple(filter(None, (m.ref for m in context.messages[: request.prefix]))))
    try:
        with journal.commit() as state:
            if failure in _BLOCKING or (failure in PASSING and state.faults + 1 < FEW_TRIES):
                record_fault(session, answer)
                return
            made = e.SummaryMade(
                epoch=state.epoch,
                prefix=request.prefix,
                ask=request.ask,
                asked_model=e.as_name(model),
                first_step=request.first_step,
                last_step=request.last_step,
                request=digest,
                failure=failure,
                **answer.bill,
            )
            event = journal.append(made, evidence)
            summary = Summary(event.span(len(evidence.content)), request.first_step, request.last_step)
            _start_epoch(session, context, plan, None if failure else summary, event.seq)
    except LeaseLost:
        bill_stale_answer(session, answer)
        raise


def _judge(answer: Answer) -> tuple[str, str]:
    """Why the answer is no summary, if it is none, and the text to keep."""
    if answer.fault:
        return answer.fault.cause, answer.fault.message
    reply = answer.completion.reply()
    if reply.tool_calls:
        return "tool_call", f"The summariser called a tool, which was not run:\n{reply.encode().decode()}"
    return "", reply.content.strip()


def _start_epoch(
    session: Session, context: Context, plan: Plan, summary: Summary | None, summary_seq: int | None
) -> None:
    state = session.state
    try:
        epoch = session.policy.rebuild(context, plan, summary)
    except OverBudget as error:
        _halt(session, error)
        return
    started = e.EpochStarted(
        cause="overflow" if state.overflows else "budget",
        settings=state.settings,
        messages=tuple(epoch.messages),
        tokens=context.overhead + total_tokens(epoch.messages),
        tokens_before=state.gauge.tokens,
        ratio=state.gauge.ratio,
        fates=tuple(epoch.fates),
        summaries=tuple(epoch.summaries),
        summary_seq=summary_seq,
    )
    session.journal.append(started)


def _halt(session: Session, error: OverBudget) -> None:
    lowered = session.state.budget < session.state.budget_tokens
    note = " The budget was lowered when the provider refused a request as too long." if lowered else ""
    stop(session.journal, "halted", "context_budget", f"{error}{note}")
