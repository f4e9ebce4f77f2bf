"""The definitions of the built-in tools that one agent gets. Each is short, as every request carries it."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from compaction.memory import KEEPING_TOOLS, READING_TOOLS
from compaction.policies import load_policy
from runs.agents.definition import Definition, Tool

BUILT_IN = "built-in"
_TEXT = {"type": "string", "minLength": 1}
_TEXTS = {"type": "array", "items": _TEXT, "maxItems": 10}


def tools_of(definition: Definition) -> dict[str, Tool]:
    """The agent's own tools, then the built-in ones that it gets."""
    return definition.tools | {tool.name: tool for tool in _built_in(definition)}


def _built_in(definition: Definition) -> Iterator[Tool]:
    memory = {tool["name"]: Tool(python=BUILT_IN, effect="read", **tool) for tool in (*READING_TOOLS, *KEEPING_TOOLS)}
    if load_policy(definition.context.policy).offers_memory:
        yield from memory.values()
        topics = memory["read_ledger"].parameters["properties"]["topic"]["enum"]
        more = {"exceptions": definition.inbox.ask, "subtasks": definition.subtasks}
        yield _with(memory["read_ledger"], topic={"enum": [*topics, *(topic for topic in more if more[topic])]})
    if definition.phases:
        order = "; ".join(f"{name}: {', '.join(allowed) or 'none'}" for name, allowed in definition.phases.items())
        said = f" Give phase to enter the next one. Phases and their tools: {order}."
        yield _with(memory["milestone"], said, phase={"enum": list(definition.phases)})
    if definition.guides:
        listed = _listing({name: guide.description for name, guide in definition.guides.items()})
        yield _tool(
            "load_guide", f"Load further instructions. {listed}", ["name"], name={"enum": list(definition.guides)}
        )
    if definition.inbox.ask:
        yield _tool(
            "ask",
            "Put a question to a person and wait for the answer, or raise an exception for one to resolve while you"
            " work on. The run ends only when none is open. refs are the ev_ references that they should see.",
            ["kind", "text"],
            kind={"enum": ["question", "exception"]},
            text=_TEXT,
            options=_TEXTS,
            refs=_TEXTS,
        )
    if definition.subtasks:
        listed = _listing({name: subtask.description for name, subtask in definition.subtasks.items()})
        period = {"period": {**_TEXT, "description": "Your own, unless given."}} if definition.period else {}
        yield _tool(
            "delegate",
            f"Run a subtask, which sees only the goal that you give it. Calls in one reply run in parallel. {listed}",
            ["subtask", "goal"],
            subtask={"enum": list(definition.subtasks)},
            goal=_TEXT,
            **period,
        )
    if definition.result:
        yield Tool("submit_result", BUILT_IN, "read", "End the run with its result.", definition.result)


def _tool(tool_name: str, description: str, required: list[str], /, **properties: dict[str, Any]) -> Tool:
    parameters = {"type": "object", "properties": properties, "required": required}
    return Tool(tool_name, BUILT_IN, "read", description, parameters)


def _with(tool: Tool, said: str = "", /, **properties: dict[str, Any]) -> Tool:
    parameters = tool.parameters | {"properties": tool.parameters["properties"] | properties}
    return replace(tool, description=tool.description + said, parameters=parameters)


def _listing(descriptions: dict[str, str]) -> str:
    return " ".join(f"{name}: {description.rstrip('.')}." for name, description in descriptions.items())
