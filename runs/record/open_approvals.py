"""The requests for approval that wait for an answer: a projection, so that an inbox need not fold every run."""

from runs.models import OpenApproval, Run
from runs.record import events as e
from runs.record.state import State


def project(run: Run, before: State, event: e.Event) -> None:
    match event.payload:
        case e.ApprovalRequested() as request if call := before.open_call(request.call):
            OpenApproval.objects.create(
                run=run,
                seq=event.seq,
                step=event.step,
                tool=request.tool,
                arguments_ref=event.evidence or "",
                reply_ref=before.reply or "",
                asked_again=request.again,
                requested_ms=event.at_ms,
                due_ms=request.due_ms,
                assignee=call.assignee,
            )
        case e.ApprovalReassigned() as move:
            OpenApproval.objects.filter(run=run, seq=move.request).update(assignee=move.to)
        case e.ApprovalDecided() as decision:
            OpenApproval.objects.filter(run=run, seq=decision.request).delete()
        case e.RunStopped(status="cancelled") if before.calls("awaiting"):
            OpenApproval.objects.filter(run=run).delete()
