"""The part of the fold about the calls that have no result yet."""

from runs.record import events as e
from runs.record.fold_memory import post
from runs.record.state import IN_DOUBT, SAFE_TO_REPEAT, SUBTASKS, Delegation, OpenCall, Settlement, State


def apply_calls(state: State, event: e.Event) -> None:
    match event.payload:
        case e.ModelReplied(calls=calls):
            state.reply, state.reply_calls = event.evidence, calls
            state.reply_seq, state.replied_ms = event.seq, event.at_ms
            state.open_calls = [] if state.through else [OpenCall(call) for call in range(calls)]
            state.tool_calls += calls
        case e.CallStarted() as start if call := state.open_call(start.call):
            call.status, call.started = "started", event.seq
            call.tool, call.effect, call.key, call.shared = start.tool, start.effect, start.key, start.shared
            call.arguments, call.repeat = event.span(start.size), start.repeat
        case e.CallInterrupted() as interrupted if call := state.open_call(interrupted.call):
            if call.status == "in_doubt":
                # The worker that was lost has come back to say how the call ended, so a check can now be believed.
                state.queue_if_waiting(IN_DOUBT)
            call.interruption, call.explanation = interrupted.cause, event.span(interrupted.size)
            call.interrupted_ms = event.at_ms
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
        case e.UndoOrdered() as order:
            state.ordered_calls, state.pause_after_calls = state.ordered_calls + 1, True
            state.queue()
            state.open_calls.append(
                OpenCall(
                    order.call, tool=order.tool, edited=event.span(order.size), edited_by=order.by, undoes=order.deed
                )
            )
            # They share the room for results as a reply's calls do, and the last reply may have had none.
            state.reply_calls = len(state.open_calls)
        case e.SubtaskStarted() as start if call := state.open_call(start.call):
            call.status, call.tool, call.arguments = "delegated", "delegate", event.span(start.size)
            call.child, call.tries = start.run, call.tries + 1
            state.delegations[start.run] = Delegation(start.subtask, event.seq, start.limits, start.key)
        case e.SubtaskEnded() as end:
            state.delegations.pop(end.run, None)
            for call in state.calls("delegated"):
                if call.child == end.run:
                    ending = Settlement("ok" if end.status == "completed" else "failed", event.span(end.size))
                    _settle(state, call, None if end.again else ending)
                    state.has_subtask_results |= end.status == "completed"
        case e.ToolResult() as result:
            if (call := state.open_call(result.call)) and call.undoes:
                post(state, _word_of_undoing(call, event, result))
            state.open_calls = [call for call in state.open_calls if call.call != result.call]
            state.open_failures_possible |= result.outcome in ("failed", "passing")


def _settle(state: State, call: OpenCall, settlement: Settlement | None) -> None:
    call.settlement = settlement
    call.status = "pending" if settlement is None else "settled"
    state.queue_if_waiting(IN_DOUBT, SUBTASKS)


def _word_of_undoing(call: OpenCall, event: e.Event, result: e.ToolResult) -> e.Letter:
    assert call.undoes is not None
    assert call.edited is not None
    effect = f"the {call.undoes.tool} call of step {call.undoes.step} in {call.undoes.run}"
    said = (event.span(result.size),) if result.shown is None else result.shown
    heading = f"[Not undone] An operator tried to reverse {effect}, and it still stands. {result.tool} "
    if result.outcome == "ok":
        heading = f"[Undone] An operator has reversed {effect}, which may now be made again. {result.tool} "
    return e.Letter("notice", (heading, call.edited, " -> ", *said), event.evidence)
