"""The attempt ledger: a projection written in each event's transaction, which the gate and each new epoch read."""

from django.db.models import QuerySet

from runs.models import Attempt, Run
from runs.record import events as e
from runs.record.fold import apply
from runs.record.reading import events_between
from runs.record.state import OpenCall, State

FAILURES = ("failed", "passing")


def project(run: Run, before: State, event: e.Event) -> None:
    """`before` is the state that the event has not changed yet."""
    match event.payload:
        case e.CallStarted() as start if start.effect not in (None, "read"):
            call = before.open_call(start.call)
            if call is not None and not call.started:
                started = OpenCall(start.call, "started", start.tool, start.effect, start.key, event.span(start.size))
                _record(run, started, event, "started")
        case e.ToolResult() as result if (call := before.open_call(result.call)) and call.effect:
            if before.open_failures_possible:
                _with_key(run, call.key).filter(outcome__in=FAILURES).update(superseded=True)
            if call.effect != "read":
                Attempt.objects.filter(run=run, step=event.step, call=call.call).update(
                    outcome=result.outcome, seq=event.seq, result_ref=event.evidence, result_size=result.size
                )
            elif result.outcome != "ok":
                _record(run, call, event, result.outcome, event.evidence or "", result.size)


def _record(run: Run, call: OpenCall, event: e.Event, outcome: str, ref: str = "", size: int = 0) -> None:
    assert call.arguments is not None
    assert call.effect is not None
    Attempt.objects.create(
        run=run,
        ledger=run.uid,
        key=call.key,
        step=event.step,
        call=call.call,
        tool=call.tool,
        effect=call.effect,
        outcome=outcome,
        seq=event.seq,
        arguments_ref=call.arguments.ref,
        arguments_size=call.arguments.end,
        result_ref=ref,
        result_size=size,
    )


def rebuild(run: Run) -> None:
    """Call inside a write transaction."""
    Attempt.objects.filter(run=run).delete()
    state = State()
    for event in events_between(run):
        project(run, state, event)
        apply(state, event)


def _with_key(run: Run, key: str) -> QuerySet[Attempt]:
    return Attempt.objects.filter(ledger=run.uid, key=key)


def latest_attempt(run: Run, key: str) -> Attempt | None:
    return _with_key(run, key).order_by("-pk").first()


def completed_effects(run: Run) -> QuerySet[Attempt]:
    return Attempt.objects.filter(run=run, outcome="ok", superseded=False).order_by("-seq")


def open_failures(run: Run) -> QuerySet[Attempt]:
    return Attempt.objects.filter(run=run, outcome__in=FAILURES, superseded=False).order_by("-seq")
