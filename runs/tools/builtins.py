"""The definitions of the built-in tools that one agent gets. Each is short, as every request carries it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from compaction.memory import KEEPING_TOOLS, READING_TOOLS
from compaction.policies import load_policy
from runs.agents.definition import Definition, Deliverable, Tool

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
        more = {
            "exceptions": definition.inbox.ask,
            "subtasks": definition.subtasks,
            "findings": _finds(definition),
            "deliverable": definition.deliverable,
        }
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
    if _finds(definition):
        yield _finding_tool(definition)
    if definition.deliverable:
        yield _deliverable_tool(definition.deliverable)
    if definition.result:
        yield Tool("submit_result", BUILT_IN, "read", "End the run with its result.", definition.result)


def _finds(definition: Definition) -> bool:
    return bool(definition.metrics) and not definition.subtask


def _finding_tool(definition: Definition) -> Tool:
    metric = {"enum": list(definition.metrics)}
    cited = {"ref": _TEXT, "quote": _TEXT, "path": _TEXT}
    figure = {"name": _TEXT, "value": {"type": "number"}, "unit": {"type": "string", "maxLength": 20}, "formula": _TEXT}
    period = {} if definition.period else {"period": {**_TEXT, "maxLength": 60}}
    return _tool(
        "record_finding",
        "Record a finding for people to review. A citation is the ref of a tool's result, with an exact quote (a whole"
        " row) or a JSON path. Each number that you use is a figure: cited, or with a formula over earlier figures'"
        " names. All is checked. definitions: other metrics it depends on. differs: from rejected findings."
        " replaces: an earlier finding, as F1, that this takes the place of.",
        ["metric", "claim", "explanation", "confidence", *period],
        metric=metric,
        claim=_TEXT,
        explanation=_TEXT,
        confidence={"enum": ["high", "medium", "low"]},
        citations=_objects(["ref"], cited, 20),
        figures=_objects(["name", "value"], figure | cited, 40),
        definitions={"type": "array", "items": metric},
        differs=_TEXT,
        replaces=_TEXT,
        **period,
    )


def _deliverable_tool(deliverable: Deliverable) -> Tool:
    response = {"comment": _TEXT, "outcome": {"enum": ["done", "declined"]}, "note": _TEXT}
    return _tool(
        "write_deliverable",
        f"Write the next version of the deliverable ({deliverable.title}) in Markdown. Give only the sections that"
        " change; base is the version that you change, or 0. End each claim or table row with its finding, as [F1];"
        " use only that finding's numbers. Put caveats in a section Caveats. A chart is a ```chart block: bar or line"
        " and a title on its first line, then one 'label: number [F1]' a line. responses answer comments, as C1.",
        ["base"],
        base={"type": "integer", "minimum": 0},
        sections=_objects(["title", "text"], {"title": {**_TEXT, "maxLength": 200}, "text": _TEXT}, 50),
        remove={"type": "array", "items": _TEXT},
        responses=_objects(list(response), response, 200),
    )


def _objects(required: list[str], properties: Mapping[str, Any], most: int) -> dict[str, Any]:
    return {
        "type": "array",
        "items": {"type": "object", "properties": properties, "required": required},
        "maxItems": most,
    }


def _tool(tool_name: str, description: str, required: list[str], /, **properties: dict[str, Any]) -> Tool:
    parameters = {"type": "object", "properties": properties, "required": required}
    return Tool(tool_name, BUILT_IN, "read", description, parameters)


def _with(tool: Tool, said: str = "", /, **properties: dict[str, Any]) -> Tool:
    parameters = tool.parameters | {"properties": tool.parameters["properties"] | properties}
    return replace(tool, description=tool.description + said, parameters=parameters)


def _listing(descriptions: dict[str, str]) -> str:
    return " ".join(f"{name}: {description.rstrip('.')}." for name, description in descriptions.items())
