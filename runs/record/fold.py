"""How each event changes the state. Nothing here reads the clock, the database or evidence."""

from decimal import Decimal

from compaction.gauge import Gauge
from compaction.policy import Summary
from runs.record import events as e
from runs.record.fold_branches import apply_branches
from runs.record.fold_calls import apply_calls
from runs.record.fold_inbox import apply_inbox
from runs.record.fold_memory import apply_memory
from runs.record.fold_review import apply_review
from runs.record.state import HELD, OFF_PEAK, MadeSummary, State

# Faults that the model was probably paid for, and that asking again may only repeat.
BAD_REPLIES = ("output_limit", "leaked_markup", "empty_reply", "bad_response", "deadline")
# After an overflow, the budget falls to this share of the request that was refused.
OVERFLOW_CAP = 0.7
# Nearly all events are these, so they skip the parts of the fold that have no case for them.
_OF_EVERY_STEP = (e.ModelReplied, e.CallStarted, e.ToolResult)


def apply(state: State, event: e.Event) -> None:
    state.seq, state.step, state.at_ms = event.seq, event.step, event.at_ms
    if isinstance(event.payload, e.ModelCall):
        state.stand_in |= event.payload.stand_in
    if isinstance(event.payload, e.ModelCall | e.SubtaskBilled):
        _spend(state, event.payload)
    _apply_status(state, event)
    _apply_prompt(state, event)
    apply_calls(state, event)
    apply_memory(state, event)
    if type(event.payload) not in _OF_EVERY_STEP:
        _apply_setup(state, event)
        apply_review(state, event)
        apply_branches(state, event)
    apply_inbox(state, event)


def _spend(state: State, call: e.ModelCall | e.SubtaskBilled) -> None:
    if call.usage is not None:
        state.usage += call.usage
        state.estimated |= call.estimated
        state.priced_usd += call.cost_usd or Decimal(0)
        state.unpriced |= call.cost_usd is None


def _apply_setup(state: State, event: e.Event) -> None:
    match event.payload:
        case e.RunCreated() as created:
            state.goal, state.sponsor, state.started_by = event.span(created.size), created.by, created.by
            state.agent, state.agent_version, state.model = created.agent, created.agent_version, created.model
            state.endpoint, state.stand_in = created.endpoint, created.stand_in
            state.policy, state.budget_tokens = created.policy, created.budget_tokens
            state.limits, state.off_peak = created.limits or state.limits, created.off_peak
            state.rules_tokens, state.phase = created.rules_tokens, created.phase
            state.respond_ms, state.subtask, state.period = created.respond_ms, created.subtask, created.period
        case e.Moved() as moved:
            if moved.agent:
                # What another provider counted says nothing of the prompts to come.
                state.agent, state.period, state.subtask, state.gauge = moved.agent, moved.period, "", Gauge()
                state.concluded = state.open_failures_possible = False
                state.through, state.off_peak = "", moved.off_peak
            if moved.agent_version != state.agent_version:
                state.rules = [rule for rule in state.rules if rule.ref not in state.defined_rules]
                state.defined_rules = []
            if moved.phase != state.phase:
                state.phase, state.allowed_tools = moved.phase, None
            state.agent_version, state.model, state.policy = moved.agent_version, moved.model, moved.policy
            state.endpoint, state.stand_in = moved.endpoint, state.stand_in or moved.stand_in
            state.budget_tokens, state.provider_cap = moved.budget_tokens, 0
            state.rules_tokens, state.respond_ms = moved.rules_tokens, moved.respond_ms
            state.reopening |= moved.new_epoch
        case e.OffPeakSet(on=on):
            state.off_peak = on
            if not on:
                state.queue_if_waiting(OFF_PEAK)
        case e.WaitEnded(cause=cause):
            state.queue_if_waiting(cause)
        case e.SourceNamed():
            state.source_name = event.evidence
        case e.InputsGiven(size=size):
            state.inputs = event.span(size)
        case e.InstructionsGiven(size=size):
            state.instructions = event.span(size)
        case e.RuleAdded(size=size, by=by):
            state.rules.append(event.span(size))
            if not by:
                state.defined_rules.append(state.rules[-1].ref)
        case e.RuleRetired(rule=retired):
            state.rules = [rule for rule in state.rules if rule != retired]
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
            state.sponsor = resumed.by
            state.faults = state.bad_replies = state.overflows = state.early_stops = 0
            state.retry_at_ms, state.pause_after_calls = resumed.not_before_ms, False
            state.limits = resumed.limits or state.limits
            if resumed.budget_tokens:
                state.budget_tokens, state.provider_cap, state.just_compacted = resumed.budget_tokens, 0, False
        case e.HoldLifted():
            state.queue_if_waiting(HELD)
        case e.UserSaid(by=by) if state.status == "completed":
            state.queue()
            state.sponsor = by
        case e.Forked(by=by) | e.RolledBack(by=by):
            state.sponsor = by
        case e.ModelReplied(calls=calls):
            state.concluded = not calls
        case e.ResultSubmitted(size=size):
            state.result, state.concluded = event.span(size), True
        case e.SentBack():
            state.early_stops += 1
        case e.BundleImported():
            # An agent of the same name here is another agent.
            state.agent, state.agent_version, state.open_calls, state.items = "", 0, [], ()
            state.through = ""
            state.status, state.cause, state.stopped_by, state.stop_ref = "imported", "", "", None
        case e.Connected(through=through):
            state.status, state.through = "imported", through
        case e.ImportAdvanced(parts=parts):
            state.status, state.imported_parts = "importing", parts
        case e.ImportFinished() as finished:
            state.status, state.open_calls = "imported", []
            if finished.usage is not None:
                state.usage, state.estimated = finished.usage, False
            if finished.cost_usd is not None:
                state.priced_usd, state.unpriced = finished.cost_usd, False
            state.unpriced |= not state.priced_usd


def _apply_prompt(state: State, event: e.Event) -> None:
    match event.payload:
        case e.EpochStarted() as epoch:
            state.just_compacted, state.reopening = epoch.is_compaction, False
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
