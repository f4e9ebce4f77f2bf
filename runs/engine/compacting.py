"""Carrying out a policy's plan. Each summary is committed as it comes, so a crash never pays for one twice."""

from msgspec.structs import replace

from access.errors import BadInput
from compaction.epochs import flaw
from compaction.messages import as_text, total_tokens
from compaction.policy import Context, Moment, OverBudget, Plan, SummaryRequest, with_corrections
from compaction.summaries import checked
from runs.clock import now
from runs.engine import crashpoints
from runs.engine.copies import CopiedText
from runs.engine.requests import FEW_TRIES, PASSING, Answer, bill_stale_answer, record_fault, send
from runs.engine.session import Session, stop
from runs.money.prices import price_for
from runs.record import events as e
from runs.record.journal import LeaseLost
from runs.record.state import MadeSummary

# No request can succeed until a person acts, so the run stops and the summary is asked for again afterwards.
_BLOCKING = ("bad_key", "no_balance")


def tend_context(session: Session) -> bool:
    """Does one thing that the prompt needs before a request, and says so; the loop then checks its guards again."""
    journal, state = session.journal, session.state
    if state.letters:
        with journal.commit():
            for letter in list(state.letters):
                session.tell(letter, delivered=True)
        return True
    try:
        if not state.just_compacted and _follow_policy(session):
            return True
        if state.gauge.tokens <= state.budget:
            return False
        raise OverBudget(
            f"The {state.policy} policy has let the prompt grow over the budget of {state.budget:,} tokens."
        )
    except OverBudget as error:
        lowered = " The budget was lowered when the provider refused a request as too long."
        with journal.commit():
            stop(journal, "halted", "context_budget", f"{error}{lowered * (state.budget < state.budget_tokens)}")
        return True


def _follow_policy(session: Session) -> bool:
    context = context_of(session)
    with session.asking_policy() as policy:
        plan = policy.plan(context)
        notice = None if plan or session.state.noticed else policy.notice(context)
    if plan:
        _carry_out(session, context, plan)
    elif notice:
        with session.journal.commit():
            session.tell(e.Letter("notice", (notice,)))
    return bool(plan or notice)


def context_of(session: Session) -> Context:
    state, prompt = session.state, session.prompt
    moment = Moment(
        epoch=state.epoch,
        price=price_for(session.run.workspace, state.model, now()),
        phase_ended=state.phase_ended,
        idle_seconds=(state.at_ms - state.replied_ms) / 1000 if state.replied_ms else 0,
        forced=state.compaction_requested,
    )
    return Context(
        messages=tuple(prompt.messages),
        gauge=state.gauge,
        budget=state.budget,
        overhead=state.overhead_tokens,
        summaries=with_corrections(prompt.epoch.summaries if prompt.epoch else (), state.corrections),
        task=session.task,
        moment=moment,
        read=session.texts,
        count=session.count,
    )


def _carry_out(session: Session, context: Context, plan: Plan) -> None:
    """Asks for the first summary that the record lacks, or starts the epoch if it has them all."""
    session.prompt.preload(context.messages)
    model = session.definition.context.summary_model or session.definition.model
    made = {summary.request: summary for summary in session.state.made_summaries}
    wanted = []
    for request in plan.summaries:
        body, digest = session.prompt.summary_request(request, model)
        if digest not in made:
            _summarise(session, context, request, model, body, digest)
            return
        wanted.append(made[digest])
    _start_epoch(session, context, plan, wanted)
    crashpoints.reach("epoch_committed")


def _summarise(
    session: Session, context: Context, request: SummaryRequest, model: str, body: bytes, digest: str
) -> None:
    journal = session.journal
    read = request.messages(context.messages)
    answer = send(session, body, model, context.overhead + total_tokens(read))
    crashpoints.reach("summary_received")
    failure, text = _judge(answer)
    evidence = journal.prepare(text, sources=tuple(dict.fromkeys(ref for message in read for ref in message.refs())))
    made = e.SummaryMade(
        epoch=session.state.epoch,
        prefix=request.prefix,
        carried=request.carried,
        ask=request.ask,
        asked_model=e.as_name(model),
        first_step=request.first_step,
        last_step=request.last_step,
        request=digest,
        size=len(evidence.content),
        unsupported=() if failure else checked(context, request, evidence.ref, as_text(evidence.content)).unsupported,
        failure=failure,
        **answer.bill,
    )
    try:
        with journal.commit() as state:
            # An evaluation waits for the summary, as a policy must not be marked down for an outage.
            waited_for = session.run.evaluation and failure in (*PASSING, "deadline", "bad_response")
            if waited_for or failure in _BLOCKING or (failure in PASSING and state.faults + 1 < FEW_TRIES):
                record_fault(session, answer)
            else:
                journal.append(made, evidence)
    except LeaseLost:
        bill_stale_answer(session, answer)
        raise
    crashpoints.reach("summary_committed")


def _judge(answer: Answer) -> tuple[str, str]:
    """Why the answer is no summary, if it is none, and the text to keep."""
    if answer.fault:
        return answer.fault.cause, answer.fault.message
    reply = answer.completion.reply()
    if reply.tool_calls:
        return "tool_call", f"The summariser called a tool, which was not run:\n{reply.encode().decode()}"
    return "", reply.content.strip()


def _start_epoch(session: Session, context: Context, plan: Plan, made: list[MadeSummary]) -> None:
    journal, planned_at = session.journal, session.state.seq
    with session.asking_policy() as policy:
        epoch = policy.rebuild(context, plan, [entry.summary for entry in made if entry.summary])
    if problem := flaw(context, epoch.messages):
        raise BadInput(f"The {session.state.policy} policy built a prompt that cannot be sent: {problem}.")
    sources = tuple(dict.fromkeys(ref for message in context.messages for ref in message.refs()))
    copied = CopiedText(journal, [part for message in epoch.messages for part in message.parts], sources)
    with journal.commit() as state:
        # A person has acted since the plan was made, perhaps with a pin or a correction; plan again.
        if state.seq != planned_at:
            return
        started = e.EpochStarted(
            cause="overflow" if state.overflows else e.as_name(plan.cause),
            settings=state.settings,
            messages=tuple(replace(message, parts=copied.as_ranges(message.parts)) for message in epoch.messages),
            tokens=context.overhead + total_tokens(epoch.messages),
            tokens_before=state.gauge.calibrated,
            ratio=state.gauge.ratio,
            fates=tuple(epoch.fates),
            summaries=tuple(epoch.summaries),
            summary_seqs=tuple(entry.seq for entry in made),
        )
        journal.append(started, copied.evidence)
