"""The first events of a run: everything that its first request is made of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from access.secrets.screening import Screened
from compaction.epochs import rules_text
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Part, Span, joined, render, total_tokens
from compaction.wire import encodable, overhead_tokens
from evidence.writing import JSON
from runs.agents.definition import RETRY_REASON, Definition, InputValue, Tool
from runs.clock import HOUR_MS
from runs.engine.counting import token_counter
from runs.engine.endpoints import STAND_IN
from runs.record import events as e
from runs.record.journal import Entry, Journal
from runs.record.task import goal_of, instructions_of
from runs.review import definitions
from runs.review.frozen import prior_period
from runs.tools.builtins import tools_of


def request_settings(definition: Definition) -> dict[str, Any]:
    settings: dict[str, Any] = {"model": definition.model, "stream": True, "stream_options": {"include_usage": True}}
    if definition.thinking == "off":
        settings["thinking"] = {"type": "disabled"}
    else:
        settings["reasoning_effort"] = definition.thinking
    if definition.max_output_tokens:
        settings["max_tokens"] = definition.max_output_tokens
    if tools := tools_of(definition):
        settings["tools"] = [_declared(tool) for tool in tools.values()]
    return settings


def _declared(tool: Tool) -> dict[str, Any]:
    parameters = tool.parameters
    if tool.effect != "read":
        reason = {"type": "string", "description": "Only to repeat a call that failed: what has changed."}
        parameters = parameters | {"properties": parameters.get("properties", {}) | {RETRY_REASON: reason}}
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }


@dataclass(frozen=True)
class Opening:
    by: str
    definition: Definition
    version: int
    endpoint: str
    goal: str
    inputs: Mapping[str, InputValue]


def respond_ms(definition: Definition) -> int:
    return int((definition.inbox.due_hours or 0) * HOUR_MS)


def open_run(journal: Journal, opening: Opening, carried: Sequence[Entry] = (), **origin: Any) -> None:
    """`carried` are events that the first prompt builds on; `origin` are further fields of the first event."""
    definition, count = opening.definition, token_counter()
    # Rules of this agent apply to the goal already.
    journal.run.agent_name = definition.name
    period = e.as_period(opening.inputs.get(definition.period or "", ""))
    if definition.metrics:
        carried = [*definitions.entries(journal, definition.name, definition.metrics), *carried]
    if definition.deliverable:
        budget = definition.context.budget_tokens
        carried = [*carried, *prior_period(journal, definition.name, period, opening.endpoint, budget)]

    def message(kind: Kind, span: Span, seq: int, parts: Sequence[Part]) -> Message:
        return Message(kind, MESSAGE_TOKENS + count(render(parts, journal.texts)), joined(parts), seq, span.ref)

    with journal.commit() as state:
        text = journal.prepare(opening.goal)
        created = e.RunCreated(
            by=opening.by,
            size=len(text.content),
            model=e.as_name(definition.model),
            agent=definition.name,
            agent_version=opening.version,
            endpoint=opening.endpoint,
            stand_in=opening.endpoint == STAND_IN,
            policy=definition.context.policy,
            budget_tokens=definition.context.budget_tokens,
            limits=definition.limits,
            rules_tokens=definition.context.rules_tokens,
            phase=next(iter(definition.phases), ""),
            respond_ms=respond_ms(definition),
            period=period,
            off_peak=definition.off_peak,
            **origin,
        )
        journal.append(created, text)
        if opening.inputs:
            values = {name: encodable(v) if isinstance(v, str) else v for name, v in opening.inputs.items()}
            text = journal.prepare(msgspec.json.encode(values), JSON)
            journal.append(e.InputsGiven(len(text.content)), text)
        instructed = give_instructions(journal, definition.instructions)
        give_rules(journal, definition.rules)
        for entry in carried:
            journal.append(*entry)
        give_settings(journal, definition)
        assert state.instructions is not None
        assert state.goal is not None
        messages = (
            message(
                "instructions", state.instructions, instructed.seq, [*instructions_of(state), *rules_text(state.rules)]
            ),
            message("goal", state.goal, 1, goal_of(state)),
        )
        journal.append(
            e.EpochStarted("start", state.settings, messages, state.overhead_tokens + total_tokens(messages))
        )
        journal.checkpoint("start")


def give_instructions(journal: Journal, instructions: str, by: str = "") -> e.Event:
    text = journal.prepare(instructions)
    return journal.append(e.InstructionsGiven(len(text.content), by), text)


def give_rules(journal: Journal, rules: Iterable[str]) -> None:
    for rule in rules:
        text = journal.prepare(rule)
        journal.append(e.RuleAdded(len(text.content)), text)


def give_settings(journal: Journal, definition: Definition) -> None:
    settings = request_settings(definition)
    if journal.run.evaluation:
        # DeepSeek keeps a cache for each user_id, so no repeat is made cheaper by the one before.
        settings["user_id"] = journal.run.family
    overhead = overhead_tokens(settings.get("tools", ()), token_counter())
    journal.append(e.RequestSettings(overhead), journal.prepare(Screened(msgspec.json.encode(settings)), JSON))
