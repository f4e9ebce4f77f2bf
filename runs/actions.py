"""What people do to runs. Pages and commands call these, and permissions are checked here."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from operator import gt

from msgspec.structs import astuple, replace

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Role
from compaction.wording import most_words
from runs.agents.definition import BUDGET_RANGE, Limits
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of, find_version
from runs.clock import now_ms
from runs.engine import guards, leases, relatives
from runs.engine.delegating import unreserved
from runs.engine.endpoints import DEFAULT, find_endpoint
from runs.engine.opening import Opening, open_run
from runs.engine.reopening import reopen
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import SUBTASK, Run
from runs.operating.freshness import stale_results
from runs.operating.moving import Move, append_move, planned
from runs.operating.notes import checked_note, fitting, was_just_said
from runs.operating.resting import has_moved_on, take_over
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.once import created_once
from runs.record.reading import decoded, load_state, stored
from runs.record.repeats import Repeats
from runs.record.state import (
    APPROVAL,
    FINAL,
    HELD,
    IN_DOUBT,
    OFF_PEAK,
    OPEN_ITEMS,
    OVER_BUDGET,
    QUESTION,
    RESUMABLE,
    SUBTASKS,
    State,
)
from runs.signals import run_due
from runs.situation import call_in_doubt

MAX_GOAL_CHARACTERS = 1_000_000
_WITH_PARENT = "parent_paused"
_WAITING = {
    APPROVAL: "A call of run {} waits for approval. Decide on it, and the run goes on.",
    IN_DOUBT: "A call of run {} is in doubt. Settle it, and the run goes on.",
    QUESTION: "Run {} waits for the answer to a question. Answer it, and the run goes on.",
    OPEN_ITEMS: "Run {} waits for its items in the inbox. Close them, and the run goes on.",
    SUBTASKS: "Run {} waits for its subtasks. Resume, rerun or cancel any that has stopped.",
    HELD: "Run {} waits at a hold. Lift it, and the run goes on.",
    OFF_PEAK: "Run {} waits for off-peak hours, and then goes on by itself. Let it work at any hour to go on now.",
    OVER_BUDGET: "Run {} waits for room in the workspace's budget. Raise that, and the run goes on.",
}


@dataclass(frozen=True)
class NewLimits:
    steps: int | None = None
    tool_calls: int | None = None
    cost_usd: Decimal | None = None
    budget_tokens: int | None = None


NO_LIMITS = NewLimits()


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
    off_peak: bool | None = None,
) -> Run:
    """With `leased`, the run is born with this process as its driver, so that no worker takes it first.

    A second start with the same `key` returns the run of the first. `off_peak` is by default as the agent says.
    """
    actor.require(Role.OPERATOR, "start a run")
    if not goal.strip():
        raise BadInput("The goal is empty. Say what the agent should do.")
    if len(goal) > MAX_GOAL_CHARACTERS:
        raise BadInput(f"The goal has {len(goal):,} characters; the most is {MAX_GOAL_CHARACTERS:,}.")
    found = find_version(actor.workspace, agent, version)
    definition = definition_of(actor.workspace, found)
    if off_peak is not None:
        definition = replace(definition, off_peak=off_peak)
    values = check_inputs(definition, inputs or {})
    find_endpoint(endpoint)

    def create(digest: str | None) -> Run:
        journal = Journal.for_new_run(actor.workspace, request_digest=digest, **leases.born_with(leased))
        open_run(journal, Opening(actor.id, definition, found.number, endpoint, goal, values))
        return journal.run

    run = create(None) if key is None else created_once(actor.workspace, ["start", key], create)
    if not leased:
        wake(run)
    return run


def pause(actor: Actor, run_id: str, reason: str = "") -> Run:
    """A call in flight ends and is recorded; nothing new starts, in the run or in its subtasks."""
    run = _stop(actor, run_id, "paused", "pause", reason)
    for child in relatives.subtasks_of(run):
        with suppress(Conflict):
            _stop(actor, child.uid, "paused", "pause", reason, _WITH_PARENT)
    return run


def cancel(actor: Actor, run_id: str, reason: str = "") -> Run:
    """Its subtasks are cancelled too, and calls in flight are stopped."""
    run = _stop(actor, run_id, "cancelled", "cancel", reason)
    relatives.pass_word(run)
    return run


def rerun(actor: Actor, run_id: str, reason: str = "") -> Run:
    """Cancels a subtask, and has its parent start a fresh one in its place. Returns the parent."""
    parent = (run := find_run(actor, run_id)).origin
    if run.relation != SUBTASK or parent is None:
        raise Conflict(f"Run {run_id} is not a subtask. Fork it at step 0 to start it afresh.")
    if run.status == "cancelled" and run.cause != relatives.RERUN:
        raise Conflict(f"Run {run_id} is cancelled, and its parent has been told so.")
    if run.status != "cancelled" and (doubt := call_in_doubt(run, load_state(run))):
        raise Conflict(f"Whether {doubt.tool} took effect is not known. Settle that first.")
    relatives.pass_word(_stop(actor, run_id, "cancelled", "rerun", reason, relatives.RERUN))
    return find_run(actor, parent.uid)


def _stop(actor: Actor, run_id: str, status: e.Status, verb: str, reason: str, cause: str = "operator") -> Run:
    actor.require(Role.OPERATOR, f"{verb} a run")
    journal = Journal(find_run(actor, run_id))
    note = journal.prepare(checked_note(reason)) if reason.strip() else None
    with journal.commit() as state:
        if state.status != status:
            if state.status in FINAL or (status == "paused" and state.status in RESUMABLE):
                raise Conflict(f"Run {run_id} is {state.status}, so there is nothing to {verb}.")
            journal.append(e.RunStopped(status, cause, actor.id), note)
    return journal.run


def resume(
    actor: Actor,
    run_id: str,
    new: NewLimits = NO_LIMITS,
    *,
    move: Move | None = None,
    note: str = "",
    reason: str = "",
    not_before_ms: int = 0,
    seen: int | None = None,
) -> Run:
    """Queues a stopped run, or one whose worker is gone. The agent is given the `note`; the `reason` is for people.

    `seen` is the run's last event when its briefing was made; if there is a later one, nothing is done.
    """
    actor.require(Role.OPERATOR, "resume a run")
    journal = Journal(find_run(actor, run_id))
    if journal.state.status in FINAL:
        raise Conflict(f"Run {run_id} is {journal.state.status}, so there is nothing to resume.")
    if uid := journal.run.evaluation:
        raise Conflict(f"Run {run_id} is part of an evaluation. `agentops eval --continue {uid}` goes on with it.")
    session = Session(journal, Conduct())
    abandoned = leases.holder(journal.run) in ("dead", "lapsed")
    why = journal.prepare(checked_note(reason)) if reason.strip() else None
    said = journal.prepare(fitting(note, "note", most_words(journal.state.budget))) if note.strip() else None
    stale = tuple(aged.result.evidence or "" for aged in stale_results(session) if aged.in_prompt)
    with journal.commit() as state:
        if state.status in FINAL:
            raise Conflict(f"Run {run_id} is {state.status}, so there is nothing to resume.")
        limits, moved = new_limits(state, new), move and planned(session, actor, move)
        changed = bool(moved) or limits != state.limits or new.budget_tokens not in (None, state.budget)
        if state.status == "waiting" and not changed:
            raise Conflict(_WAITING[state.cause].format(run_id))
        if state.status in RESUMABLE or (abandoned and state.status == "running") or changed:
            if has_moved_on(journal.run, seen):
                raise Conflict("The run has moved on since you looked. Read the briefing again, then resume it.")
            _require_room(journal.run, replace(state, limits=limits, repeats=Repeats()), limits != state.limits)
            if moved:
                take_over(journal)
                append_move(session, moved)
                if moved.new_epoch:
                    reopen(session, "moved", session.prompt)
            raised = limits if limits != state.limits else None
            journal.append(e.RunResumed(actor.id, raised, new.budget_tokens, not_before_ms), why)
            if stale:
                journal.append(e.EvidenceAged(stale))
            journal.set_columns(wake_ms=not_before_ms)
        # Also when someone else has resumed it first.
        if said and not was_just_said(journal, actor, said.content):
            journal.append(e.UserSaid(actor.id, len(said.content)), said)
    for child in relatives.subtasks_of(journal.run) if state.delegations else ():
        if child.cause == _WITH_PARENT:
            resume(actor, child.uid, reason=reason, not_before_ms=not_before_ms)
    if not_before_ms <= now_ms():
        wake(journal.run)
    return journal.run


def new_limits(state: State, new: NewLimits) -> Limits:
    for name, value in (("steps", new.steps), ("tool calls", new.tool_calls), ("cost", new.cost_usd)):
        if value is not None and not (Decimal(value).is_finite() and 0 < value <= 10**9):
            raise BadInput(f"The limit on {name} must be above 0 and at most a billion.")
    if new.budget_tokens is not None and new.budget_tokens not in BUDGET_RANGE:
        raise BadInput(f"The budget must be from {BUDGET_RANGE[0]} to {BUDGET_RANGE[-1]:,} tokens.")
    old = state.limits
    return Limits(new.steps or old.steps, new.tool_calls or old.tool_calls, new.cost_usd or old.cost_usd)


def _require_room(run: Run, state: State, raised: bool) -> None:
    if raised and run.relation == SUBTASK and run.origin:
        parent = Journal.reopened(run.origin).state
        given = parent.delegations[run.uid].limits.cost_usd if run.uid in parent.delegations else 0
        most = replace(parent.limits, cost_usd=max(unreserved(parent), Decimal(0)) + given)
        if any(map(gt, astuple(state.limits), astuple(most))):
            raise Conflict(
                f"A subtask gets no more than its parent has left: {most.steps:,} steps, {most.tool_calls:,} tool calls"
                f" and ${most.cost_usd.normalize():f}. Raise the limit of {run.origin.uid} first."
            )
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
        call = call_in_doubt(journal.run, state, even_if_active=True)
        if call is None or call.started != started:
            if _was_settled(journal, started, actor, verdict, evidence.content):
                return journal.run
            raise Conflict("That call is not in doubt: it has been settled already, or its result has come in.")
        if state.status == "cancelled" and verdict == "run_again":
            raise Conflict("The run is cancelled, so nothing can run again. Say whether the call took effect.")
        journal.append(e.CallSettled(call.call, call.tool, verdict, actor.id, len(evidence.content)), evidence)
        journal.set_columns(wake_ms=0)
    wake(journal.run)
    return journal.run


def _was_settled(journal: Journal, started: int, actor: Actor, verdict: e.Verdict, note: bytes) -> bool:
    """By this same answer, sent before."""
    steps = stored(journal.run, e.CallStarted).filter(seq=started).values("step")
    for event in decoded(
        stored(journal.run, e.CallSettled).filter(step__in=steps, seq__gt=started).order_by("seq")[:1]
    ):
        if isinstance(answer := event.payload, e.CallSettled):
            return (answer.by, answer.verdict, journal.texts(event.evidence or "")) == (actor.id, verdict, note)
    return False


def wake(run: Run) -> None:
    run_due.send_robust(Run, run_id=run.uid)
