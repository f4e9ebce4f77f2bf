"""Going on with an imported run: a fork in which one of our agents takes over its history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import structs

from access.actors import Actor
from access.errors import BadInput
from access.models import Workspace
from compaction import epochs
from compaction.messages import MESSAGE_TOKENS, Message, Parts, Span, joined, steps_of, total_tokens
from compaction.policy import Context
from compaction.shrinking import without_arguments
from compaction.wire import encodable, shown_reply
from evidence.writing import JSON
from runs.agents.definition import Definition, InputValue, Limits
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of, find_version
from runs.engine import opening
from runs.engine.compacting import context_of
from runs.engine.endpoints import DEFAULT, STAND_IN, find_endpoint
from runs.engine.reopening import NOT_RUN, fates_of
from runs.engine.session import Session
from runs.operating.moving import Move
from runs.record import events as e
from runs.record.prompts import Prompt
from runs.review import definitions

# Of the room that instructions, goal and tools leave. The rest is for the work to come.
HISTORY_SHARE = 0.5
LEFT_OUT = "[Left out for its length. read_evidence reads it: {}]"


@dataclass(frozen=True)
class Adopter:
    agent: str
    inputs: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Adoption:
    moved: e.Moved
    definition: Definition
    inputs: Mapping[str, InputValue]


def planned_adoption(actor: Actor, workspace: Workspace, adopter: Adopter, move: Move) -> Adoption:
    if move.model or move.policy:
        raise BadInput("The agent supplies the model and the policy. Move the fork afterwards to change them.")
    version, endpoint = find_version(workspace, adopter.agent, move.version), move.endpoint or DEFAULT
    definition = definition_of(workspace, version)
    inputs = check_inputs(definition, adopter.inputs)
    find_endpoint(endpoint)
    moved = e.Moved(
        by=actor.id,
        agent_version=version.number,
        model=e.as_name(definition.model),
        endpoint=endpoint,
        stand_in=endpoint == STAND_IN,
        policy=definition.context.policy,
        budget_tokens=definition.context.budget_tokens,
        rules_tokens=definition.context.rules_tokens,
        phase=next(iter(definition.phases), ""),
        respond_ms=opening.respond_ms(definition),
        new_epoch=True,
        agent=definition.name,
        period=e.as_period(inputs.get(definition.period or "", "")),
        off_peak=definition.off_peak,
    )
    return Adoption(moved, definition, inputs)


def adopt(session: Session, adoption: Adoption) -> None:
    """Call inside a commit, and `open_adopted` in the same one."""
    journal, state, definition = session.journal, session.state, adoption.definition
    journal.append(adoption.moved)
    # The agent's limits are for its own work.
    own = definition.limits
    limits = Limits(state.step + own.steps, state.tool_calls + own.tool_calls, own.cost_usd)
    journal.append(e.RunResumed(adoption.moved.by, limits))
    if adoption.inputs:
        values = {name: encodable(v) if isinstance(v, str) else v for name, v in adoption.inputs.items()}
        text = journal.prepare(msgspec.json.encode(values), JSON)
        journal.append(e.InputsGiven(len(text.content)), text)
    opening.give_instructions(journal, definition.instructions)
    opening.give_rules(journal, definition.rules)
    for entry in definitions.entries(journal, definition.name, definition.metrics) if definition.metrics else ():
        journal.append(*entry)
    opening.give_settings(journal, definition)


def open_adopted(session: Session, history: Prompt) -> None:
    """The first prompt: the agent's instructions, the goal, and as many of the latest steps as fit."""
    state, context = session.state, context_of(session)
    if not (state.goal and state.goal.end):
        raise BadInput("The imported run has no goal. Give the fork one.")
    fixed = epochs.opening(replace(context, messages=(Message("goal", 0, seq=1, ref=state.goal.ref),)))
    room = int(state.budget * epochs.MOST_FIXED) - state.overhead_tokens - total_tokens(fixed)
    if room <= 0:
        raise BadInput(
            f"The goal, instructions and tools do not fit a budget of {state.budget:,} tokens. "
            "Give a shorter goal, or a larger budget."
        )
    earlier = [message for message in history.messages if message.kind != "instructions"]
    if earlier and earlier[0].kind == "user" and _same_text(context, earlier[0], state.goal):
        del earlier[0]
    kept, left_out = _latest(context, steps_of(earlier), int(room * HISTORY_SHARE))
    words = "[Continued] Another agent did the work above, perhaps with other tools. Go on with the tools you have."
    if left_out:
        words += f" {left_out:,} earlier messages are left out; the search tool finds them."
    notice = Message("notice", MESSAGE_TOKENS + context.count(words), (words,), state.seq, step=state.step)
    messages = (*fixed, *kept, notice)
    tokens = state.overhead_tokens + total_tokens(messages)
    fates = tuple(fates_of(history.messages, messages, "replaced by the agent's own, or too old to fit", "too long"))
    session.journal.append(
        e.EpochStarted("fork", state.settings, messages, tokens, total_tokens(history.messages), fates)
    )
    session.journal.checkpoint("fork")


def _same_text(context: Context, message: Message, goal: Span) -> bool:
    return bool(message.ref) and context.read(message.ref or "") == context.read(goal.ref)


def _latest(context: Context, steps: list[list[Message]], room: int) -> tuple[list[Message], int]:
    """And how many messages were left out."""
    kept: list[list[Message]] = []
    longest = room // 4
    while steps:
        step = [_shortened(context, message, longest) for message in _sound(context, steps[-1])]
        if (room := room - total_tokens(step)) < 0:
            break
        kept.append(step)
        steps.pop()
    return [message for step in reversed(kept) for message in step], sum(map(len, steps))


def _sound(context: Context, step: Sequence[Message]) -> Iterator[Message]:
    """DeepSeek wants exactly one result for each call, and none without one. A transcript need not have that."""
    first = step[0]
    calls = shown_reply(first, context.read).tool_calls if first.kind == "reply" else ()
    if len({call.id for call in calls}) < len(calls) or not all(e.as_name(call.function.name) for call in calls):
        yield _retold(context, first, (f"[An earlier reply, with calls that cannot be sent: {first.ref}]",))
        calls = ()
    elif first.kind != "result":
        yield first
    answers = {message.call: message for message in step if message.kind == "result"}
    for position in range(len(calls)):
        missing = Message("result", MESSAGE_TOKENS + context.count(NOT_RUN), (NOT_RUN,), step=first.step, call=position)
        yield answers.get(position, missing)
    for message in step:
        if message.kind == "result" and (message.call is None or message.call >= len(calls)):
            yield _retold(context, message, joined(["[A tool's output]\n", *message.parts]))


def _retold(context: Context, message: Message, parts: Parts) -> Message:
    return Message("notice", MESSAGE_TOKENS + context.tokens(parts), parts, message.seq, message.ref, message.step)


def _shortened(context: Context, message: Message, longest: int) -> Message:
    if message.tokens <= longest:
        return message
    if message.kind == "reply":
        return without_arguments(message, context)
    ref = message.ref or next(message.refs(), "")
    words = LEFT_OUT.format(ref)
    return structs.replace(message, parts=(words,), tokens=MESSAGE_TOKENS + context.count(words))
