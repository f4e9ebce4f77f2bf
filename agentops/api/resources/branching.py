"""Rolling back, forking, and giving a run a new goal."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.resources.steering import Changes
from agentops.api.shapes import Input, Number, Reason, Seen
from agentops.presenting.operating import rollback_json
from agentops.presenting.runs import RunJson, run_json
from runs.operating import effects, forking, revising, rollback
from runs.operating.adopting import Adopter

Step = Annotated[Number, Meta(description="The point after this step; 0 is the start. Give this or `event`.")]


class Point(Input):
    step: Step | None = None
    event: Number | None = None


class RollBack(Point):
    undo: Annotated[list[str], Meta(description="The ids of the effects to reverse, from the preview.")] = []
    drop: Annotated[list[Number], Meta(description="The events of people's decisions to forget.")] = []
    resume: bool = False
    reason: str = ""
    seen: Seen | None = None


class Fork(Changes):
    step: Step | None = None
    event: Number | None = None
    agent: Annotated[str, Meta(description="For an imported run: the deployed agent that goes on with it.")] = ""
    inputs: Annotated[dict[str, Any], Meta(description="That agent's.")] = {}
    goal: str | None = None
    instructions: str | None = None
    stub_effects: Annotated[bool, Meta(description="Really call only the tools that read.")] = False
    reason: str = ""


class Revise(Input):
    goal: str
    accepted: Annotated[str, Meta(description="This part of the handoff, in place of the record's.")] | None = None
    rejected: str | None = None
    open: str | None = None
    reason: str = ""


def _point(given: Point | Fork) -> dict[str, Any]:
    if (given.step is None) == (given.event is None):
        raise BadInput("Give step or event, and not both.")
    return {"step": given.step, "seq": given.event}


@endpoint("GET runs/{run}/rollback/", Role.OPERATOR)
def preview_rollback(actor: Actor, run: str, query: Point) -> dict[str, Any]:
    """The effects and the decisions since a point."""
    return rollback_json(rollback.preview(actor, run, **_point(query)))


@endpoint("POST runs/{run}/rollback/", Role.OPERATOR)
def roll_back(actor: Actor, run: str, body: RollBack) -> RunJson:
    """Rewind what the agent knows. Effects stand unless undone, and decisions unless dropped."""
    choices: dict[str, Any] = {name: getattr(body, name) for name in ("reason", "undo", "drop", "resume", "seen")}
    return run_json(rollback.roll_back(actor, run, **_point(body), **choices))


@endpoint("POST runs/{run}/events/{event}/allow-again/", Role.OPERATOR)
def allow_again(actor: Actor, run: str, event: int, body: Reason) -> RunJson:
    """Let the completed effect whose result this is happen once more."""
    return run_json(effects.allow_again(actor, run, event, body.reason))


@endpoint("POST runs/{run}/fork/", Role.OPERATOR, status=201)
def fork_run(actor: Actor, run: str, body: Fork, key: str) -> RunJson:
    """Start a new run from a point of this one.

    The same request gives the same fork; another Idempotency-Key gives another.
    """
    names = ("goal", "instructions", "move", "limits", "stub_effects", "reason")
    if body.inputs and not body.agent:
        raise BadInput("inputs goes with agent.")
    adopter, choices = (
        Adopter(body.agent, body.inputs) if body.agent else None,
        {name: getattr(body, name) for name in names},
    )
    return run_json(forking.fork(actor, run, **_point(body), **choices, adopter=adopter, key=key))


@endpoint("GET runs/{run}/revise/", Role.OPERATOR)
def preview_handoff(actor: Actor, run: str) -> dict[str, Any]:
    """The handoff that a next version would start from."""
    draft = revising.draft(actor, run)
    return asdict(draft.handoff) | {"obstacle": draft.obstacle and draft.obstacle.words}


@endpoint("POST runs/{run}/revise/", Role.OPERATOR, status=201)
def revise_goal(actor: Actor, run: str, body: Revise) -> RunJson:
    """End the run, and start its next version with a new goal."""
    given = {part: text for part in ("accepted", "rejected", "open") if (text := getattr(body, part)) is not None}
    handoff = replace(revising.draft(actor, run).handoff, **given)
    return run_json(revising.revise(actor, run, body.goal, handoff, body.reason))
