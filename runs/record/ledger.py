"""The attempt ledger: a projection written in each event's transaction, which the gate and each new epoch read."""

from django.db.models import QuerySet

from compaction.messages import Span
from compaction.policy import Topic
from runs.models import Agent, Attempt, Run
from runs.record import events as e
from runs.record.state import OpenCall, State

# A person who settles a call as failed has said that it must not run, and no reason of the model's reopens it.
VETOED = "vetoed"
REJECTED = "rejected"
FAILURES = ("failed", "passing", VETOED)


def entry(run: Run, before: State, event: e.Event) -> Attempt | None:
    """What the event makes of its call's row, if anything. A pure function, so that `verify` can check the table."""
    match event.payload:
        case e.CallStarted() as start if start.effect not in (None, "read"):
            call = OpenCall(
                start.call, "started", start.tool, start.effect, start.key, start.shared, event.span(start.size)
            )
            return _attempt(run, call, event, "started")
        case e.ToolResult() as result if (ended := before.open_call(result.call)) and ended.effect:
            if ended.effect != "read" or result.outcome in FAILURES:
                vetoed = ended.settlement and ended.settlement.by_person and result.outcome != "ok"
                return _attempt(run, ended, event, VETOED if vetoed else result.outcome, event.span(result.size))
        case e.ApprovalDecided(approved=False) as decision if waiting := before.awaiting(decision.request):
            if (asked := waiting.requested) and asked.effect != "read":
                call = OpenCall(
                    asked.call,
                    "settled",
                    asked.tool,
                    asked.effect,
                    asked.key,
                    asked.shared,
                    waiting.requested_arguments,
                )
                return _attempt(run, call, event, REJECTED, event.span(decision.size))
        case e.CallSettled() as settled if before.status == "cancelled" and (ended := before.open_call(settled.call)):
            # No result will follow, and other runs may share the key.
            return _attempt(
                run, ended, event, "ok" if settled.verdict == "happened" else "passing", event.span(settled.size)
            )
    return None


def project(run: Run, before: State, event: e.Event) -> None:
    result = event.payload
    if (
        isinstance(result, e.ToolResult)
        and before.open_failures_possible
        and (call := before.open_call(result.call))
        and call.key
    ):
        same_call = Attempt.objects.filter(ledger=ledger_id(run, call.shared), key=call.key, run=run)
        same_call.filter(outcome__in=FAILURES).update(superseded=True)
    if attempt := entry(run, before, event):
        changing = ["outcome", "seq", "result_ref", "result_size"]
        Attempt.objects.bulk_create(
            [attempt], update_conflicts=True, unique_fields=["run", "step", "call"], update_fields=changing
        )


def _attempt(run: Run, call: OpenCall, event: e.Event, outcome: str, result: Span | None = None) -> Attempt:
    assert call.arguments is not None
    assert call.effect is not None
    return Attempt(
        run=run,
        ledger=ledger_id(run, call.shared),
        key=call.key,
        step=event.step,
        call=call.call,
        tool=call.tool,
        effect=call.effect,
        outcome=outcome,
        seq=event.seq,
        arguments_ref=call.arguments.ref,
        arguments_size=call.arguments.end,
        result_ref=result.ref if result else "",
        result_size=result.end if result else 0,
    )


def ledger_id(run: Run, shared: bool) -> str:
    """A run has a ledger of its own, and one that it shares with its agent's other runs."""
    return run.workspace.digest(f"agent {run.agent_name}".encode()).hex()[:16] if shared else run.uid


def idempotency_key(run: Run, shared: bool, key: str) -> str:
    return run.workspace.digest(f"{ledger_id(run, shared)} {key}".encode()).hex()


def latest_attempt(run: Run, ledger: str, key: str) -> Attempt | None:
    """Call inside the commit that would start the call."""
    if ledger != run.uid:
        # Two runs must not both find the key free, and each holds only its own row.
        list(Agent.objects.select_for_update(no_key=True).filter(workspace=run.workspace, name=run.agent_name))
    return Attempt.objects.filter(ledger=ledger, key=key).order_by("-pk").first()


def has_effect_since(run: Run, seq: int) -> bool:
    return Attempt.objects.filter(run=run, outcome="ok", superseded=False, seq__gt=seq).exists()


def listed(run: Run, topic: Topic) -> QuerySet[Attempt]:
    """Open failures, completed commands, or completed effects; newest first."""
    attempts = Attempt.objects.filter(run=run, superseded=False).order_by("-seq")
    if topic == "failures":
        return attempts.filter(outcome__in=FAILURES)
    return attempts.filter(outcome="ok", effect__in=["repeatable"] if topic == "commands" else ["once", "idempotent"])
