"""Moving a run to another agent version, model, endpoint or policy."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from access.actors import Actor
from access.errors import BadInput, Conflict
from access.models import Workspace
from compaction.messages import render
from compaction.policies import load_policy
from compaction.rules import require_room_for
from evidence.writing import JSON
from runs.agents.definition import Definition
from runs.agents.effective import definition_for, for_subtask
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of, find_version
from runs.clock import now
from runs.engine import opening
from runs.engine.endpoints import STAND_IN, endpoint_names
from runs.engine.session import Session
from runs.models import SUBTASK
from runs.money.prices import price_for
from runs.record import events as e
from runs.record.reading import decoded, live
from runs.record.state import State


@dataclass(frozen=True)
class Move:
    """What is None stays as it is, or follows the new version if the run had the old one's."""

    version: int | None = None
    model: str | None = None
    endpoint: str | None = None
    policy: str | None = None


def planned(session: Session, actor: Actor, move: Move) -> e.Moved | None:
    """None if nothing would change."""
    state, workspace = session.state, session.run.workspace
    version = state.agent_version if move.version is None else move.version
    old, new = (
        for_subtask(definition_of(workspace, find_version(workspace, state.agent, number)), state.subtask)
        for number in (state.agent_version, version)
    )
    if move.model is not None and not e.as_name(move.model):
        raise BadInput(f"{move.model!r:.80} is not a model's name, such as deepseek-flash.")
    if move.endpoint is not None and move.endpoint not in (state.endpoint, *endpoint_names()):
        raise BadInput(f"There is no endpoint {move.endpoint!r:.80}; choose from {', '.join(endpoint_names())}.")
    policy = move.policy or (new.context.policy if state.policy == old.context.policy else state.policy)
    try:
        load_policy(policy)
    except ValueError as error:
        raise BadInput(f"That policy cannot be used: {error}.") from None
    model = move.model or (e.as_name(new.model) if state.model == e.as_name(old.model) else state.model)
    endpoint = move.endpoint or state.endpoint
    new_epoch = (version, model, policy) != (state.agent_version, state.model, state.policy)
    if not new_epoch and endpoint == state.endpoint:
        return None
    own_budget = state.budget_tokens != old.context.budget_tokens
    return e.Moved(
        by=actor.id,
        agent_version=version,
        model=model,
        endpoint=endpoint,
        stand_in=endpoint == STAND_IN,
        policy=policy,
        budget_tokens=state.budget_tokens if own_budget else new.context.budget_tokens,
        rules_tokens=new.context.rules_tokens,
        phase=state.phase if state.phase in new.phases else next(iter(new.phases), ""),
        respond_ms=opening.respond_ms(new),
        new_epoch=new_epoch,
    )


def consequences(workspace: Workspace, state: State, moved: e.Moved) -> Iterator[str]:
    yield f"It moves to version {moved.agent_version}, {moved.model} at {moved.endpoint}, policy {moved.policy}."
    if moved.new_epoch:
        yield "Its prompt is rebuilt, and may be sent once at the fresh price."
        if asked := [call.tool for call in state.open_calls if call.approval or call.status == "awaiting"]:
            yield f"People are asked again about {', '.join(asked)}."
    if moved.model != state.model and price_for(workspace, moved.model, now()) is None:
        yield f"{moved.model} has no price, so the limit on cost will no longer halt the run."


def append_move(session: Session, moved: e.Moved) -> None:
    """Call inside a commit, and start the new epoch in the same one."""
    journal, state = session.journal, session.state
    new_version = moved.agent_version != state.agent_version
    if new_version and session.run.relation == SUBTASK:
        raise Conflict("A subtask stays on its parent's version. Move the parent, and rerun the subtask.")
    if new_version and (begun := [call for call in state.open_calls if call.started and call.effect != "read"]):
        raise Conflict(
            f"A call of {begun[0].tool} began on this version, and must end on it. Resume, pause, then move."
        )
    journal.append(moved)
    definition = definition_for(session.run, state)
    if new_version:
        _give_inputs(session, definition)
        opening.give_instructions(journal, definition.instructions)
        opening.give_rules(journal, _new_rules(session, definition))
    if moved.new_epoch:
        opening.give_settings(journal, definition)


def _give_inputs(session: Session, definition: Definition) -> None:
    try:
        values = check_inputs(definition, {name: v for name, v in session.inputs.items() if name in definition.inputs})
    except BadInput as error:
        raise BadInput(f"The run's inputs do not suit that version. {error}") from None
    if values != session.inputs:
        text = session.journal.prepare(msgspec.json.encode(values), JSON)
        session.journal.append(e.InputsGiven(len(text.content)), text)


def _new_rules(session: Session, definition: Definition) -> list[str]:
    """One that a person has retired stays retired."""
    retirements = [event.payload for event in decoded(live(session.run, session.state, e.RuleRetired))]
    retired = [render([one.rule], session.texts) for one in retirements if isinstance(one, e.RuleRetired)]
    kept = [render([rule], session.texts) for rule in session.state.rules]
    rules = [rule for rule in definition.rules if rule not in (*retired, *kept)]
    try:
        require_room_for([*kept, *rules], session.state.rules_tokens, session.count)
    except ValueError as error:
        raise BadInput(f"With those that people have added, {error}. Retire one first.") from None
    return rules
