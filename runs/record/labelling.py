"""Which label a run's new evidence takes, and who may add to a run that has one.

A model can repeat anything that it has seen. So a run keeps the highest label that it has met, and passes it on to all
that it records afterwards.
"""

from access.errors import Denied
from access.labels import Label
from evidence.clearance import Reader
from runs.record import events as e
from runs.record.state import IN_DOUBT

# None of these steers the agent or passes judgement on its work, so they need no sight of either.
_OPEN_TO_ALL = (
    *(e.RunStopped, e.RunResumed, e.HoldLifted, e.EvidenceAged, e.Reassigned, e.Annotated),
    *(e.Redacted, e.Erased, e.Relabelled, e.OffPeakSet, e.WaitEnded),
)
_FROM_A_TOOL = (e.ToolResult, e.ToolAttached, e.CallInterrupted, e.CallChecked, e.LateResult)


def require_sight(reader: Reader, run_id: str, run_label: int, payload: e.Payload) -> None:
    """Whoever can tell an agent what to do can have it repeat what it knows."""
    if reader.actor and run_label > reader.clearance and not isinstance(payload, _OPEN_TO_ALL):
        raise Denied(
            f"Run {run_id} has seen {Label(run_label).label} text, and the {reader.actor.role} role reads up to"
            f" {Label(reader.clearance).label}. Only someone who may read it can steer it or decide on its work."
        )


def labels_after(reader: Reader, run_label: int, payload: e.Payload, own: int, agent_reads: int) -> tuple[int, int]:
    """The label of the event's evidence, which by itself would have `own`; and the run's from then on."""
    if isinstance(payload, _OPEN_TO_ALL):
        return (own if _is_our_wording(payload) else max(own, min(run_label, reader.clearance))), run_label
    seen = max(run_label, reader.highest)
    kept_from_agent = own > agent_reads and isinstance(payload, _FROM_A_TOOL)
    return max(own, seen), seen if kept_from_agent else max(own, seen)


def _is_our_wording(payload: e.Payload) -> bool:
    """An operator who cannot read a run must still learn which limit it met."""
    if not isinstance(payload, e.RunStopped) or payload.by:
        return False
    return payload.status in ("halted", "waiting") and payload.cause not in (IN_DOUBT, "context_overflow")
