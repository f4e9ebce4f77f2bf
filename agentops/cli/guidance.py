"""Why a run stands where it does, and the command that takes it on."""

from runs.models import SUBTASK, VERSION, Run
from runs.record.ledger import idempotency_key
from runs.record.state import (
    ACTIVE,
    APPROVAL,
    FINAL,
    HELD,
    OFF_PEAK,
    OPEN_ITEMS,
    OVER_BUDGET,
    QUESTION,
    SUBTASKS,
    State,
)
from runs.situation import Situation

LIMIT_FLAGS = {"steps": "--steps", "tool_calls": "--tool-calls", "cost_usd": "--cost-usd", "budget_tokens": "--budget"}
# Resuming alone would most likely end the same way.
_NEEDS_WORDS = ("no_result", "loop", "same_error")


def next_command(run: Run, state: State, standing: Situation) -> str:
    parent = run.origin if run.relation == SUBTASK else None
    if (call := standing.in_doubt) and call.arguments:
        return (
            f"read its arguments with `agentops evidence {call.arguments.ref}`, find out what happened (its"
            f" idempotency key is {idempotency_key(run, call.shared, call.key)}), then"
            f" `agentops settle {run.uid} happened|run-again|failed`"
        )
    if run.status == "waiting":
        return _while_waiting(run, state, standing)
    if state.superseded:
        successor = run.offspring.filter(relation=VERSION).first()
        return f"agentops show {successor.uid}" if successor else f"agentops revise {run.uid} --goal TEXT"
    if parent and run.status in FINAL:
        return _once_queued(parent) if parent.status == "queued" else f"agentops show {parent.uid}"
    if parent and run.cause == "parent_paused" and parent.status == "paused":
        return f"agentops resume {parent.uid}"
    if standing.can_resume:
        raised = f" {LIMIT_FLAGS[standing.limit_to_raise]} N" if standing.limit_to_raise else ""
        resume = f"agentops resume {run.uid}{raised}" + (" --note TEXT" if run.cause in _NEEDS_WORDS else "")
        return f"`{resume}`, or start it afresh with `agentops rerun {run.uid}`" if parent else resume
    return _once_queued(run) if run.status == "queued" else ""


def _once_queued(run: Run) -> str:
    return f"a running server takes it; without one, agentops resume {run.uid}"


def _while_waiting(run: Run, state: State, standing: Situation) -> str:
    # Calls run in order, so it is the first one's item that the run waits for, and not the oldest.
    request = next((call.request for call in state.calls("awaiting")), standing.to_answer)
    if run.cause == APPROVAL:
        return (
            f"`agentops inbox` shows the call; then `agentops approve {run.uid} {request}`, or `reject` with a --reason"
        )
    if run.cause in (QUESTION, OPEN_ITEMS) and request:
        return f"`agentops inbox` shows it; then `agentops answer {run.uid} {request} --text TEXT`"
    if run.cause == HELD:
        return f"`agentops holds` shows the hold, and `agentops lift` ends it; then {_once_queued(run)}"
    if run.cause == OFF_PEAK:
        return f"at that time {_once_queued(run)}. To go on now: agentops off-peak {run.uid} off"
    if run.cause == OVER_BUDGET:
        return f"`agentops budget` shows and raises it; then {_once_queued(run)}"
    if run.cause == SUBTASKS:
        stopped = run.offspring.filter(relation=SUBTASK).exclude(status__in=(*ACTIVE, *FINAL)).order_by("pk")
        if stuck := stopped.exclude(cause=OFF_PEAK).first():
            return f"its subtask {stuck.subtask} needs a person: agentops show {stuck.uid}"
        if asleep := stopped.first():
            return f"its subtask {asleep.subtask} waits for off-peak hours: agentops show {asleep.uid}"
        return f"a running server drives its subtasks; without one, agentops resume {run.uid}"
    return "agentops inbox"
