"""A new run from a point of another. It shares that run's events up to there, and its ledger for ever."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.ids import new_id
from access.models import Role
from compaction.messages import Span, joined
from evidence.clearance import require_clearance
from runs.actions import NO_LIMITS, NewLimits, new_limits, wake
from runs.engine import leases
from runs.engine.opening import give_instructions
from runs.engine.reopening import reopen
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import FORK, Run
from runs.operating import effects
from runs.operating.adopting import Adopter, adopt, open_adopted, planned_adoption
from runs.operating.moving import Move, append_move, planned
from runs.operating.notes import checked_note, fitting
from runs.operating.points import Point, find_imported_point, find_point
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.once import created_once
from runs.record.reading import stored
from runs.record.sources import label_at

# Each look-up of a fork's past asks for every run in its line.
MOST_ANCESTORS = 50


def fork(
    actor: Actor,
    run_id: str,
    *,
    step: int | None = None,
    seq: int | None = None,
    adopter: Adopter | None = None,
    goal: str | None = None,
    instructions: str | None = None,
    move: Move | None = None,
    limits: NewLimits = NO_LIMITS,
    pins: Sequence[Span] = (),
    stub_effects: bool = False,
    reason: str = "",
    key: str = "",
    leased: bool = False,
) -> Run:
    """The same request again gives the same fork; another `key` gives another. `leased` is as for `start_run`.

    An imported run has no instructions, tools or model of ours, so it needs an `adopter`.
    """
    actor.require(Role.OPERATOR, "fork a run")
    origin, move = find_run(actor, run_id), move or Move()
    require_clearance(actor, origin.label, f"Run {run_id}")
    if origin.status == "imported" and adopter is None:
        raise Conflict(f"Run {run_id} was imported, so it has no tools to go on with. Name an agent that has some.")
    if origin.status != "imported" and adopter:
        raise BadInput(f"Run {run_id} has an agent already. Only an imported run is forked with another.")
    adoption, reason = adopter and planned_adoption(actor, origin.workspace, adopter, move), checked_note(reason)
    point = find_imported_point(origin, step) if adoption else find_point(origin, step=step, seq=seq)
    budget = limits.budget_tokens or (adoption.moved.budget_tokens if adoption else point.state.budget)
    goal = goal and fitting(goal, "goal", budget // 5)
    instructions = instructions and fitting(instructions, "text of the instructions", budget // 2)

    def create(digest: str) -> Run:
        journal = _journal(origin, point, stub_effects, request_digest=digest, **leases.born_with(leased))
        session, note = Session(journal, Conduct()), journal.prepare(reason)
        with journal.commit() as state:
            forked = e.Forked(
                actor.id, len(note.content), journal.run.uid, origin.uid, origin.head_seq, bool(journal.run.stub_ledger)
            )
            journal.append(forked, note)
            if adoption:
                adopt(session, adoption)
            elif moved := planned(session, actor, move):
                append_move(session, moved)
            if limits != NO_LIMITS:
                journal.append(e.RunResumed(actor.id, new_limits(state, limits), limits.budget_tokens))
            if instructions:
                give_instructions(journal, instructions, actor.id)
            if goal:
                text = journal.prepare(goal)
                journal.append(e.GoalReplaced(actor.id, len(text.content)), text)
            for span in pins:
                journal.append(e.Pinned(span, actor.id, shown=True))
            if adoption:
                open_adopted(session, session.prompt)
                return journal.run
            # A stubbed fork replays the work, so word of what the origin went on to do would only steer it.
            told = [] if forked.stubbed else effects.tell_of(session, effects.effects_since(origin, point))
            notice = joined([f"[Forked] This run branches off {origin.uid} here.", *told]) if told else ()
            reopen(session, "fork", session.prompt, [call.call for call in point.state.open_calls], notice)
        return journal.run

    choices: list[object] = [goal, instructions, astuple(move), astuple(limits), pins, stub_effects, reason, key]
    choices += [adoption.moved, adoption.inputs] if adoption else []
    run = created_once(actor.workspace, ["fork", actor.id, origin.uid, point.seq, *choices], create)
    if not leased:
        wake(run)
    return run


def _journal(origin: Run, point: Point, stub_effects: bool, **columns: object) -> Journal:
    line: list[Any] = [*origin.ancestry, [origin.pk, origin.uid, origin.head_seq]]
    owner = next(position for position, (_, _, through) in enumerate(line) if point.seq <= through)
    if owner >= MOST_ANCESTORS:
        raise Conflict(f"A run can be {MOST_ANCESTORS} forks deep. Start a new version of this one, and fork that.")
    uid = new_id("run")
    return Journal.for_new_run(
        origin.workspace,
        uid,
        origin=origin,
        relation=FORK,
        origin_seq=point.seq,
        revision=origin.revision,
        ancestry=[*line[:owner], [*line[owner][:2], point.seq]],
        family=origin.family,
        label=label_at(origin, point.seq),
        # The history of a stubbed run tells of effects that never happened, so its forks stay stubbed.
        stub_ledger=uid if stub_effects or origin.stub_ledger else "",
        head_seq=point.seq,
        head_hash=bytes(stored(origin).values_list("hash", flat=True).get(seq=point.seq)),
        agent_name=origin.agent_name,
        **columns,
    )
