"""What people do to runs. Pages and commands call these, and permissions are checked here."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role
from runs.agents.definition import Limits
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of, find_version
from runs.engine import guards, leases
from runs.engine.endpoints import DEFAULT, find_endpoint
from runs.engine.opening import open_run
from runs.finding import find_run
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.once import created_once
from runs.record.repeats import Repeats
from runs.record.state import ACTIVE, APPROVAL, FINAL, RESUMABLE, State
from runs.signals import run_due
from runs.situation import call_in_doubt

MAX_GOAL_CHARACTERS = 1_000_000
MAX_NOTE_CHARACTERS = 10_000
BUDGET_RANGE = range(500, 1_048_577)


@dataclass(frozen=True)
class NewLimits:
    steps: int | None = None
    tool_calls: int | None = None
    cost_usd: Decimal | None = None
    budget_tokens: int | None = None


def start_run(
    actor: Actor,
    agent: str,
    goal: str,
    inputs: Mapping[str, object] | None = None,
    *,
    version: int | None = None,
    endpoint: str = DEFAULT,
    leased: bool = False,
    key: str | None = None,
) -> Run:
    """With `leased`, the run is born with this process as its driver, so that no worker takes it first.

    A second start with the same `key` returns the run of the first.
    """
    actor.require(Role.OPERATOR, "start a run")
    if not goal.strip():
        raise BadInput("The goal is empty. Say what the agent should do.")
    if len(goal) > MAX_GOAL_CHARACTERS:
        raise BadInput(f"The goal has {len(goal):,} characters; the most is {MAX_GOAL_CHARACTERS:,}.")
    found = find_version(actor.workspace, agent, version)
    definition = definition_of(actor.workspace, found)
    values = check_inputs(definition, inputs or {})
    find_endpoint(endpoint)

    def create(digest: str | None) -> Run:
        lease = leases.held_by_this_process(1) if leased else {}
        journal = Journal.for_new_run(actor.workspace, request_digest=digest, **lease)
        open_run(journal, actor.id, definition, found.number, endpoint, goal, values)
        return journal.run

    run = create(None) if key is None else created_once(actor.workspace, ["start", key], create)
    if not leased:
        wake(run)
    return run


def pause(actor: Actor, run_id: str, reason: str = "") -> Run:
    """A call in flight ends and is recorded; nothing new starts."""
    return _stop(actor, run_id, "paused", "pause", reason)


def cancel(actor: Actor, run_id: str, reason: str = "") -> Run:
    return _stop(actor, run_id, "cancelled", "cancel", reason)


def _stop(actor: Actor, run_id: str, status: e.Status, verb: str, reason: str) -> Run:
    actor.require(Role.OPERATOR, f"{verb} a run")
    journal = Journal(find_run(actor, run_id))
    note = journal.prepare(checked_note(reason)) if reason.strip() else None
    with journal.commit() as state:
        if state.status != status:
            if state.status in FINAL or (status == "paused" and state.status not in ACTIVE):
                raise Conflict(f"Run {run_id} is {state.status}, so there is nothing to {verb}.")
            journal.append(e.RunStopped(status, "operator", actor.id), note)
    return journal.run


def resume(actor: Actor, run_id: str, new: NewLimits | None = None) -> Run:
    """Queues a stopped run, or one whose worker is gone."""
    actor.require(Role.OPERATOR, "resume a run")
    new = new or NewLimits()
    journal = Journal(find_run(actor, run_id))
    abandoned = leases.holder(journal.run) in ("dead", "lapsed")
    with journal.commit() as state:
        if state.status in FINAL:
            raise Conflict(f"Run {run_id} is {state.status}, so there is nothing to resume.")
        if state.status == "waiting":
            need = "waits for approval. Decide on it" if state.cause == APPROVAL else "is in doubt. Settle it"
            raise Conflict(f"A call of run {run_id} {need}, and the run goes on.")
        limits = _limits(state, new)
        changed = limits != state.limits or new.budget_tokens not in (None, state.budget)
        if state.status in RESUMABLE or (abandoned and state.status == "running") or changed:
            _require_room(replace(state, limits=limits, repeats=Repeats()))
            journal.append(e.RunResumed(actor.id, limits if limits != state.limits else None, new.budget_tokens))
            journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def _limits(state: State, new: NewLimits) -> Limits:
    for name, value in (("steps", new.steps), ("tool calls", new.tool_calls), ("cost", new.cost_usd)):
        if value is not None and not (Decimal(value).is_finite() and 0 < value <= 10**9):
            raise BadInput(f"The limit on {name} must be above 0 and at most a billion.")
    if new.budget_tokens is not None and new.budget_tokens not in BUDGET_RANGE:
        raise BadInput(f"The budget must be from {BUDGET_RANGE[0]} to {BUDGET_RANGE[-1]:,} tokens.")
    old = state.limits
    return Limits(new.steps or old.steps, new.tool_calls or old.tool_calls, new.cost_usd or old.cost_usd)


def _require_room(state: State) -> None:
    halt = guards.before_call(state, state.open_calls[0].call) if state.open_calls else guards.before_request(state)
    if halt and state.status == "halted":
        raise Conflict(f"{halt.why} Raise that limit to resume it.")


def settle(actor: Actor, run_id: str, started: int, verdict: e.Verdict, note: str = "") -> Run:
    """Says what became of the call in doubt. `started` is its `tool_call` event, which binds the answer to one try."""
    actor.require(Role.OPERATOR, "settle a call")
    if verdict not in ("happened", "run_again", "failed"):
        raise BadInput("Say whether the call took effect.")
    journal = Journal(find_run(actor, run_id))
    evidence = journal.prepare(checked_note(note))
    with journal.commit() as state:
        call = call_in_doubt(journal.run, state)
        if call is None or call.started != started:
            raise Conflict("That call is not in doubt: it has been settled already, or its result has come in.")
        if state.status == "cancelled" and verdict == "run_again":
            raise Conflict("The run is cancelled, so nothing can run again. Say whether the call took effect.")
        journal.append(e.CallSettled(call.call, call.tool, verdict, actor.id, len(evidence.content)), evidence)
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def checked_note(note: str) -> str:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise BadInput(f"The note has {len(note):,} characters; the most is {MAX_NOTE_CHARACTERS:,}.")
    return note.strip()


def wake(run: Run) -> None:
    run_due.send_robust(Run, run_id=run.uid)
