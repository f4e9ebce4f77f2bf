"""The first events of a run: everything that its first request is made of."""

from collections.abc import Mapping
from typing import Any

import msgspec

from compaction.epochs import rules_text
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Part, joined, render, total_tokens
from compaction.wire import encodable, overhead_tokens
from compaction.wording import goal_text
from evidence.writing import JSON
from runs.agents.definition import RETRY_REASON, Definition, InputValue, Tool
from runs.engine.counting import token_counter
from runs.engine.endpoints import STAND_IN
from runs.record import events as e
from runs.record.journal import Journal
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


def open_run(
    journal: Journal,
    by: str,
    definition: Definition,
    version: int,
    endpoint: str,
    goal: str,
    inputs: Mapping[str, InputValue],
) -> None:
    count = token_counter()
    settings = request_settings(definition)
    overhead = overhead_tokens(settings.get("tools", ()), count)

    def message(kind: Kind, origin: e.Event, parts: list[Part]) -> Message:
        tokens = MESSAGE_TOKENS + count(render(parts, journal.texts))
        return Message(kind, tokens, joined(parts), origin.seq, origin.evidence)

    with journal.commit() as state:
        text = journal.prepare(goal)
        created = journal.append(
            e.RunCreated(
                by=by,
                size=len(text.content),
                model=e.as_name(definition.model),
                agent=definition.name,
                agent_version=version,
                endpoint=endpoint,
                stand_in=endpoint == STAND_IN,
                policy=definition.context.policy,
                budget_tokens=definition.context.budget_tokens,
                limits=definition.limits,
                rules_tokens=definition.context.rules_tokens,
                phase=next(iter(definition.phases), ""),
            ),
            text,
        )
        goal_span = created.span(len(text.content))
        if inputs:
            values = {name: encodable(value) if isinstance(value, str) else value for name, value in inputs.items()}
            text = journal.prepare(msgspec.json.encode(values), JSON)
            journal.append(e.InputsGiven(len(text.content)), text)
        text = journal.prepare(definition.instructions)
        instructions = journal.append(e.InstructionsGiven(len(text.content)), text)
        system_parts: list[Part] = [instructions.span(len(text.content))]
        for rule in definition.rules:
            text = journal.prepare(rule)
            journal.append(e.RuleAdded(len(text.content)), text)
        journal.append(e.RequestSettings(overhead), journal.prepare(msgspec.json.encode(settings), JSON))
        messages = (
            message("instructions", instructions, [*system_parts, *rules_text(state.rules)]),
            message("goal", created, [*goal_text(goal_span, state.inputs, None)]),
        )
        journal.append(e.EpochStarted("start", state.settings, messages, overhead + total_tokens(messages)))
        journal.checkpoint("start")
