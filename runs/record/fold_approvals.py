"""The part of the fold about calls that wait for a person."""

from runs.record import events as e
from runs.record.fold_memory import post
from runs.record.state import APPROVAL, GivenApproval, Letter, Settlement, State


def apply_approvals(state: State, event: e.Event) -> None:
    match event.payload:
        case e.ApprovalRequested() as request if call := state.open_call(request.call):
            call.status, call.tool, call.request, call.approval = "awaiting", request.tool, event.seq, None
            call.requested, call.requested_arguments = request, event.span(request.size)
        case e.ApprovalReassigned() as move if call := state.awaiting(move.request):
            call.assignee = move.to
        case e.ArgumentsEdited() as edit if call := state.awaiting(edit.request):
            call.edited = event.span(edit.size)
            words = (f"[Decision] A person changed the arguments of your {call.tool} call to ", call.edited)
            post(state, Letter("notice", words, event.evidence, from_person=True))
        case e.ApprovalDecided() as decision if call := state.awaiting(decision.request):
            if decision.approved:
                call.status, call.approval = "pending", GivenApproval(decision.by, event.at_ms)
                if decision.size:
                    words = (
                        f"[Decision] A person approved your {call.tool} call, and said: ",
                        event.span(decision.size),
                    )
                    post(state, Letter("notice", words, event.evidence, from_person=True))
            else:
                call.status, call.settlement = "settled", Settlement("refused", event.span(decision.size), True)
            # Calls run in order, so only the first one's answer lets anything go on.
            if state.status == "waiting" and state.cause == APPROVAL and state.open_calls[0] is call:
                state.queue()
