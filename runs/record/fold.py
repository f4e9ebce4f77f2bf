"""How each event changes the state. Nothing here reads the clock, the database or evidence."""

from decimal import Decimal

from compaction.policy import Summary
from runs.record import events as e
from runs.record.fold_approvals import apply_approvals
from runs.record.fold_memory import apply_memory
from runs.record.state import IN_DOUBT, SAFE_TO_REPEAT, MadeSummary, OpenCall, Settlement, State

# Faults that the model was probably paid for, and that asking again may only repeat.
BAD_REPLIES = ("output_limit", "leaked_markup", "empty_reply", "bad_response", "deadline")
# After an overflow, the budget falls to this share of the request that was refused.
OVERFLOW_CAP = 0.7


def apply(state: State, event: e.Event) -> None:
    state.seq, state.step, state.at_ms = event.seq, event.step, event.at_ms
    if isinstance(event.payload, e.ModelCall):
        _spend(state, event.payload)
    _apply_setup(state, event)
    _apply_status(state, event)
    _apply_prompt(state, event)
    _apply_calls(state, event)
    apply_approvals(state, event)
    apply_memory(state, event)


def _spend(state: State, call: e.ModelCall) -> None:
    state.stand_in |= call.stand_in
    if call.usage is not None:
        state.usage += call.usage
        state.estimated |= call.estimated
        state.priced_usd += call.cost_usd or Decimal(0)
        state.unpriced |= call.cost_usd is None


def _apply_setup(state: State, event: e.Event) -> None:
    match event.payload:
        case e.RunCreated() as created:
            state.goal = event.span(created.size)
            state.agent, state.agent_version, state.model = created.agent, created.agent_version, created.model
            state.endpoint, state.stand_in = created.endpoint, created.stand_in
            state.policy, state.budget_tokens = created.policy, created.budget_tokens
            state.limits = created.limits or state.limits
            state.rules_tokens, state.phase = created.rules_tokens, created.phase
        case e.SourceNamed():
            state.source_name = event.evidence
        case e.InputsGiven(size=size):
            state.inputs = event.span(size)
        case e.InstructionsGiven(size=size):
            state.instructions = event.span(size)
        case e.RuleAdded(size=size):
            state.rules.append(event.span(size))
        case e.RequestSettings(tokens=tokens):
            state.settings, state.overhead_tokens = event.evidence or "", tokens


def _apply_status(state: State, event: e.Event) -> None:
    match event.payload:
        case e.DriverStarted():
            state.status = "running"
        case e.RunStopped() as stop:
            state.status, state.cause, state.stopped_by = stop.status, stop.cause, stop.by
            state.stop_ref = event.evidence
        case e.RunResumed() as resumed:
            state.queue()
            state.faults = state.bad_replies = state.overflows = state.retry_at_ms = 0
            state.limits = resumed.limits or state.limits
            if resumed.budget_tokens:
                state.budget_tokens, state.provider_cap, state.just_compacted = resumed.budget_tokens, 0, False
        case e.ImportFinished() as finished:
            state.status, state.open_calls = "imported", []
            if finished.usage is not None:
                state.usage, state.estimated = finished.usage, False
            state.priced_usd, state.unpriced = finished.cost_usd or Decimal(0), finished.cost_usd is None


def _apply_prompt(state: State, event: e.Event) -> None:
    match event.payload:
        case e.EpochStarted() as epoch:
            state.just_compacted = state.epoch != 0
            state.compactions += state.just_compacted
            state.epoch = event.seq
            state.gauge.start_epoch(epoch.tokens)
            state.made_summaries, state.compaction_requested = [], False
        case e.CompactionRequested():
            state.compaction_requested, state.just_compacted = True, False
        case e.MessageAdded(tokens=tokens) | e.ToolResult(tokens=tokens):
            state.gauge.add(tokens)
            state.just_compacted = False
        case e.ModelReplied() as reply:
            if reply.usage is not None and not reply.estimated:
                state.gauge.measure(reply.usage.input_tokens)
            state.gauge.add(reply.tokens)
            state.faults = state.bad_replies = state.overflows = state.retry_at_ms = 0
            state.just_compacted, state.made_summaries = False, []
        case e.SummaryMade() as made:
            summary = Summary(event.span(made.size), made.first_step, made.last_step, made.unsupported)
            state.made_summaries.append(MadeSummary(made.request, event.seq, None if made.failure else summary))
            state.faults = state.bad_replies = state.retry_at_ms = 0
        case e.ModelFaulted(cause="stale_worker"):
            pass
        case e.ModelFaulted() as fault:
            state.faults += 1
            state.bad_replies += fault.cause in BAD_REPLIES
            state.retry_at_ms = fault.retry_at_ms or 0
            if fault.cause == "context_overflow":
                state.overflows += 1
                state.provider_cap = max(int(min(state.gauge.tokens, state.budget) * OVERFLOW_CAP), 1)
                state.just_compacted = False


def _apply_calls(state: State, event: e.Event) -> None:
    match event.payload:
        case e.ModelReplied(calls=calls):
            state.reply, state.reply_calls = event.evidence, calls
            state.reply_seq, state.replied_ms = event.seq, event.at_ms
            state.open_calls = [OpenCall(call) for call in range(calls)]
            state.tool_calls += calls
        case e.CallStarted() as start if call := state.open_call(start.call):
            call.status, call.started = "started", event.seq
            call.tool, call.effect, call.key, call.shared = start.tool, start.effect, start.key, start.shared
            call.arguments = event.span(start.size)
        case e.CallInterrupted() as interrupted if call := state.open_call(interrupted.call):
            call.interruption, call.explanation = interrupted.cause, event.evidence
            call.breakdowns += interrupted.cause in ("timeout", "crashed", "unsure")
            safe = call.effect in SAFE_TO_REPEAT or interrupted.cause == "not_started"
            call.status = "pending" if safe else "in_doubt"
        case e.CallSettled() as settled if call := state.open_call(settled.call):
            outcome: e.Outcome = "ok" if settled.verdict == "happened" else "failed"
            settlement = Settlement(outcome, event.span(settled.size), by_person=not isinstance(settled, e.CallChecked))
            if settlement.by_person:
                call.breakdowns = 0
            _settle(state, call, None if settled.verdict == "run_again" else settlement)
        case e.LateResult() as late:
            # What the tool itself returned outranks anyone's belief that it did not run.
            for call in state.open_calls:
                if call.started == late.started and call.effect != "read":
                    _settle(state, call, Settlement(late.outcome, event.span(late.size)))
        case e.ToolResult() as result:
            state.open_calls = [call for call in state.open_calls if call.call != result.call]
            state.open_failures_possible |= result.outcome in ("failed", "passing")


def _settle(state: State, call: OpenCall, settlement: Settlement | None) -> None:
    call.settlement = settlement
    call.status = "pending" if settlement is None else "settled"
    if state.status == "waiting" and state.cause == IN_DOUBT:
        state.queue()
