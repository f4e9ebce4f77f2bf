"""What each event makes of the attempt ledger, in that event's transaction."""

from collections.abc import Iterator
from typing import Any

from django.db import connections
from django.db.models import Q

from compaction.messages import Span
from runs.models import Attempt, Release, Run
from runs.record import events as e
from runs.record.ledger import CONSEQUENTIAL, FAILURES, REJECTED, VETOED, ledger_id
from runs.record.state import OpenCall, State

_CHANGING = ("outcome", "seq", "result_ref", "result_size")
_COLUMNS = (
    *("run_id", "made_in", "ledger", "key", "step", "call", "tool", "effect", "superseded", "at_ms"),
    *("arguments_ref", "arguments_size", *_CHANGING),
)
_UPSERT = (
    f"INSERT INTO runs_attempt ({', '.join(_COLUMNS)}) VALUES ({', '.join(['%s'] * len(_COLUMNS))})"
    " ON CONFLICT (run_id, made_in, step, call) DO UPDATE SET "
) + ", ".join(f"{column} = excluded.{column}" for column in _CHANGING)
# The plus keeps the planner on the index by key, which has a few rows where the run's has thousands.
_SUPERSEDE = (
    "UPDATE runs_attempt SET superseded = %s WHERE ledger IN (%s, '') AND key = %s AND +run_id = %s"
    f" AND superseded = 0 AND outcome IN ({', '.join(['%s'] * len(FAILURES))})"
)


def entries(run: Run, before: State, event: e.Event) -> Iterator[Attempt]:
    """The rows of the run's own calls. A pure function, so that `verify` can check the table."""
    match event.payload:
        case e.CallStarted() as start if start.effect not in (None, "read"):
            call = OpenCall(start.call, tool=start.tool, effect=start.effect, key=start.key, shared=start.shared)
            call.arguments = event.span(start.size)
            yield _attempt(run, call, event, "started")
        case e.ToolResult() as result if (ended := before.open_call(result.call)) and ended.started and ended.effect:
            if ended.effect != "read" or result.outcome in FAILURES:
                outcome = VETOED if _was_vetoed(ended) else "passing" if result.outcome == "refused" else result.outcome
                yield _attempt(run, ended, event, outcome, event.span(result.size))
        case e.ApprovalDecided(approved=False) as decision if waiting := before.awaiting(decision.request):
            if waiting.effect != "read":
                yield _attempt(run, waiting, event, REJECTED, event.span(decision.size))
        case e.CallSettled() as settled if ended := before.open_call(settled.call):
            # In a cancelled run no result will follow, and other runs may share the key.
            if (happened := settled.verdict == "happened") or before.status == "cancelled":
                yield _attempt(run, ended, event, "ok" if happened else "passing", event.span(settled.size))
        case e.LateResult() as late:
            for call in before.open_calls:
                if call.started == late.started and (late.outcome == "ok" or before.status == "cancelled"):
                    yield _attempt(run, call, event, late.outcome, event.span(late.size))
        case e.CallInterrupted(cause="not_started") as cut if before.status == "cancelled":
            if (ended := before.open_call(cut.call)) and ended.effect != "read":
                yield _attempt(run, ended, event, "passing", event.span(cut.size))
        case e.RolledBack() | e.Superseded() | e.RunStopped(status="cancelled"):
            yield from _given_up(run, before, event)


def _was_vetoed(call: OpenCall) -> bool:
    return call.settlement is not None and call.settlement.by_person and call.settlement.outcome != "ok"


def _given_up(run: Run, before: State, event: e.Event) -> Iterator[Attempt]:
    """Calls that are known not to have taken effect, or are safe to repeat, and will now get no result."""
    for call in before.open_calls:
        if call.started and call.effect != "read" and call.status in ("pending", "awaiting", "settled"):
            if call.settlement is None:
                yield _attempt(run, call, event, "passing", call.explanation)
            elif call.settlement.outcome != "ok":
                outcome = VETOED if _was_vetoed(call) else call.settlement.outcome
                yield _attempt(run, call, event, outcome, call.settlement.text)


def release(run: Run, before: State, event: e.Event) -> Release | None:
    match event.payload:
        case e.RepeatAllowed(deed=deed):
            return Release(run=run, seq=event.seq, made_in=deed.run, step=deed.step, call=deed.call, undone=False)
        case e.ToolResult(outcome="ok") as result if (call := before.open_call(result.call)) and call.undoes:
            deed = call.undoes
            return Release(run=run, seq=event.seq, made_in=deed.run, step=deed.step, call=deed.call, undone=True)
    return None


def project(run: Run, before: State, event: e.Event) -> None:
    match event.payload:
        case e.ToolResult() as result if before.open_failures_possible:
            if (call := before.open_call(result.call)) and call.started:
                _execute(_SUPERSEDE, [event.seq, ledger_id(run, call.shared), call.key, run.pk, *FAILURES])
        case e.Forked() as fork:
            _inherit(run, event.seq, run.inherited_seq, run.inherited_seq if fork.stubbed else fork.origin_head)
        case e.HandedOver() as handed:
            _inherit(run, event.seq, 0, handed.origin_head)
    for attempt in entries(run, before, event):
        _execute(_UPSERT, [getattr(attempt, column) for column in _COLUMNS])
    if released := release(run, before, event):
        released.save(force_insert=True)


def _execute(statement: str, values: list[Any]) -> None:
    """Plain SQL, as this is on the path of every effect."""
    with connections["default"].cursor() as cursor:
        cursor.execute(statement, values)


def _inherit(run: Run, seq: int, shared_seq: int, origin_head: int) -> None:
    """All that was open or done by the last shared event, and the effects since, which the world has seen."""
    shared = Q(seq__lte=shared_seq, outcome__in=["ok", *FAILURES]) & (Q(superseded=0) | Q(superseded__gt=shared_seq))
    since = Q(seq__lte=origin_head, outcome="ok", effect__in=CONSEQUENTIAL)
    copies = list(Attempt.objects.filter(shared | since, run_id=run.origin_id or 0).order_by("seq", "pk"))
    for copy in copies:
        copy.pk, copy.run, copy.ledger, copy.superseded = None, run, "", 0
        copy.seq = copy.seq if copy.seq <= shared_seq else seq
    Attempt.objects.bulk_create(copies, batch_size=500)


def _attempt(run: Run, call: OpenCall, event: e.Event, outcome: str, result: Span | None = None) -> Attempt:
    assert call.arguments is not None
    assert call.effect is not None
    return Attempt(
        run=run,
        made_in=run.uid,
        ledger=ledger_id(run, call.shared),
        key=call.key,
        step=event.step,
        call=call.call,
        tool=call.tool,
        effect=call.effect,
        outcome=outcome,
        seq=event.seq,
        at_ms=event.at_ms,
        arguments_ref=call.arguments.ref,
        arguments_size=call.arguments.end,
        result_ref=result.ref if result else "",
        result_size=result.end if result else 0,
    )
