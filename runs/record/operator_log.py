"""What people do to runs, noted in the audit log in the event's own transaction. Their words stay in the run."""

from access import audit
from runs.models import Run
from runs.record import events as e
from runs.record.state import State


def project(run: Run, before: State, event: e.Event) -> None:
    payload = event.payload
    by = before.started_by if isinstance(payload, e.ImportFinished) else getattr(payload, "by", "")
    if by and (verb := _verb(payload)):
        audit.append(run.workspace, by, f"run.{verb}", f"{run.uid}, event {event.seq}")


def _verb(payload: e.Payload) -> str:
    match payload:
        case e.RunCreated():
            # A subtask is its parent's doing, and an import is noted at its end.
            return "started" if payload.agent and not payload.parent else ""
        case e.ImportFinished():
            return "imported"
        case e.RunStopped():
            return payload.status
        case e.ApprovalDecided():
            return "approved" if payload.approved else "rejected"
        case e.Erased() | e.Relabelled():
            # Each has an entry of its own, with the reason.
            return ""
    return payload.KIND.removeprefix("run_")
