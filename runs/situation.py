"""Why a run stands where it does, and what can be done next. Pages and commands both show this."""

from dataclasses import dataclass

from access.actors import Actor, actor_name
from compaction.messages import as_text
from evidence.reading import heads
from runs.clock import now_ms
from runs.engine import leases
from runs.models import Run
from runs.money.off_peak import why_closed
from runs.record.state import ACTIVE, FINAL, OFF_PEAK, OVER_BUDGET, RESUMABLE, SUBTASKS, OpenCall, State

_WHY_BYTES = 4000
CAUSES = {
    "operator": "By an operator",
    "in_doubt": "A call is in doubt",
    "approval": "Approval needed",
    "question": "The agent has a question",
    "open_items": "Waiting for people",
    "subtasks": "Waiting for its subtasks",
    "held": "On hold",
    "off_peak": "Waiting for off-peak hours",
    "workspace_budget": "The workspace's budget is spent",
    "rolled_back": "Rolled back",
    "restored": "Restored from a backup",
    "superseded": "Replaced by a new version",
    "rerun": "Replaced by a fresh run",
    "parent_paused": "Paused with its parent",
    "parent_gone": "Called off by its parent",
    "access_revoked": "Its operator has lost access",
    "not_cleared": "The agent may not read its text",
    "erased": "Something that it needs is erased",
    "no_result": "Stopped without its result",
    "cancelled": "Given up, as the run was cancelled",
    "evaluation_limit": "Its evaluation reached its spending limit",
    "evaluation_killed": "Its evaluation was killed during a call",
    "unpriced": "The model has no price",
    "step_limit": "Step limit reached",
    "tool_call_limit": "Tool call limit reached",
    "cost_limit": "Cost limit reached",
    "loop": "Going round in circles",
    "same_error": "The same error, again and again",
    "context_budget": "Over the context budget",
    "context_overflow": "Too long for the model",
    "bad_key": "The API key was refused",
    "no_balance": "The balance is empty",
    "no_endpoint": "No endpoint is set",
    "missing_env": "A variable is not set",
    "unreachable": "The endpoint cannot be reached",
    "rate_limited": "Rate limited",
    "provider_error": "The provider is failing",
    "broken_stream": "The connection broke",
    "client_left": "The client left",
    "deadline": "The model took too long",
    "request_refused": "The request was refused",
    "moderation": "Stopped by the content filter",
    "output_limit": "The reply was cut off",
    "leaked_markup": "Tool call markup in the reply",
    "empty_reply": "The reply was empty",
    "bad_response": "The answer was unreadable",
    "stale_worker": "Answered after a takeover",
    "tool_call": "The summariser called a tool",
    "tool_unavailable": "A tool could not start",
    "internal_error": "An unexpected error",
}
_DONE_BY = {"rolled_back": "Rolled back", "superseded": "Given a new goal", "rerun": "Rerun"}
# The field of `NewLimits` that lets a run go on from each halt.
LIMIT_TO_RAISE = {
    "step_limit": "steps",
    "tool_call_limit": "tool_calls",
    "cost_limit": "cost_usd",
    "context_budget": "budget_tokens",
}


@dataclass(frozen=True)
class Situation:
    # Both empty when there is nothing to explain.
    headline: str
    why: str
    can_pause: bool
    can_resume: bool
    can_cancel: bool
    limit_to_raise: str | None
    in_doubt: OpenCall | None
    # The event of the first request for approval that is open.
    to_approve: int | None
    # Likewise, of the first question or exception.
    to_answer: int | None


def describe_cause(cause: str) -> str:
    return CAUSES.get(cause, cause.replace("_", " ").capitalize())


def situation(actor: Actor, run: Run, state: State) -> Situation:
    holder = leases.holder(run)
    abandoned = state.status in ACTIVE and holder in ("dead", "lapsed")
    doubt = call_in_doubt(run, state)
    headline = describe_cause(state.cause)
    why = as_text(heads(actor, [state.stop_ref], _WHY_BYTES).get(state.stop_ref or "", b""))
    if state.stopped_by:
        name = actor_name(state.stopped_by)
        headline = f"{_DONE_BY.get(state.cause, state.status.capitalize())} by {name}"
        if holder == "alive":
            why = f"{why} The call in flight will end and be recorded.".strip()
        elif state.status == "cancelled" and doubt:
            why = f"{why} Whether {doubt.tool} took effect is not known.".strip()
    elif state.cause == SUBTASKS and state.off_peak:
        why = f"{why} {why_closed(run.workspace)}".strip()
    elif abandoned:
        headline = "Its worker is gone"
        why = "Nothing recorded is lost. Resume it now, or a running server will once the lease has lapsed."
    elif state.status in ACTIVE and (wait_ms := state.retry_at_ms - now_ms()) > 0:
        headline = "Backing off"
        why = f"The model's endpoint has failed {state.faults} time(s). The next try is in {wait_ms / 1000:.0f} s."
        if not state.faults:
            headline, why = "Waiting its turn", f"It was resumed with others, and goes on in {wait_ms / 1000:.0f} s."
    return Situation(
        headline=headline,
        why=why,
        can_pause=state.status in ACTIVE or state.cause in (SUBTASKS, OFF_PEAK, OVER_BUDGET),
        can_resume=state.status in RESUMABLE or abandoned,
        can_cancel=state.status not in FINAL,
        limit_to_raise=LIMIT_TO_RAISE.get(state.cause),
        in_doubt=doubt,
        to_approve=next((item.seq for item in state.items if item.kind == "approval"), None),
        to_answer=next((item.seq for item in state.items if item.kind in ("question", "exception")), None),
    )


def call_in_doubt(run: Run, state: State, even_if_active: bool = False) -> OpenCall | None:
    """A call that a dead driver left is in doubt as it is, unless the next driver is about to look into it."""
    orphaned = (even_if_active or state.status not in ACTIVE) and leases.holder(run) != "alive"
    unknown = ("started", "in_doubt") if orphaned else ("in_doubt",)
    return next((call for call in state.open_calls if call.status in unknown and call.effect != "read"), None)


def why_stopped(state: State, standing: Situation) -> str:
    # A cause's own words already say what its headline does.
    explains_itself = state.cause and not state.stopped_by and standing.why
    return standing.why if explains_itself else ". ".join(filter(None, [standing.headline, standing.why]))
