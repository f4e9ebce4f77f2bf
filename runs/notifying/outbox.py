"""Which events webhooks tell of, and what they say."""

from collections.abc import Mapping

import msgspec

from access.ids import new_id
from runs.clock import as_datetime
from runs.models import Run
from runs.notifying.models import Delivery, Webhook
from runs.record import events as e
from runs.record.state import OFF_PEAK, SUBTASKS, State

BUDGET_WARNING, BUDGET_REACHED = "budget.warning", "budget.reached"
TOPICS = (
    "run.waiting",
    "run.halted",
    "run.failed",
    "run.completed",
    "deliverable.accepted",
    BUDGET_WARNING,
    BUDGET_REACHED,
    "watch.regressed",
    "watch.inconclusive",
)
_encode = msgspec.json.Encoder(decimal_format="number").encode


def post(run: Run, after: State, event: e.Event) -> None:
    """Call inside the event's commit, so that neither is ever without the other."""
    if run.evaluation:
        return
    match event.payload:
        case e.DeliverableAccepted():
            topic = "deliverable.accepted"
        # A run that waits for the clock or for its subtasks needs nobody, and each subtask speaks for itself.
        case e.RunStopped(status=status, cause=cause) if f"run.{status}" in TOPICS and cause not in (
            SUBTASKS,
            OFF_PEAK,
        ):
            topic = f"run.{status}"
        case _:
            return
    for webhook in Webhook.objects.filter(workspace=run.workspace_id, agent__in=["", after.agent], paused=False):
        if topic in webhook.topics:
            queue(webhook, topic, event.at_ms, _facts(run, after, event))


def queue(webhook: Webhook, topic: str, at_ms: int, facts: Mapping[str, object]) -> Delivery:
    body = _encode({"type": topic, "timestamp": as_datetime(at_ms), "data": facts}).decode()
    times = {"created_ms": at_ms, "due_ms": at_ms}
    run_uid = str(facts.get("run", ""))
    return Delivery.objects.create(uid=new_id("msg"), webhook=webhook, topic=topic, run_uid=run_uid, body=body, **times)


def _facts(run: Run, state: State, event: e.Event) -> dict[str, object]:
    return {
        "workspace": run.workspace.slug,
        "run": run.uid,
        "event": event.seq,
        "agent": state.agent,
        "subtask": state.subtask or None,
        "status": state.status,
        "cause": state.cause or None,
        "steps": state.step,
        "cost_usd": state.cost_usd,
        "stand_in": state.stand_in,
        "version": event.payload.version if isinstance(event.payload, e.DeliverableAccepted) else None,
        "path": f"/runs/{run.uid}/",
    }
