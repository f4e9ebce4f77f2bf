"""The keys of `agent.toml`. To add one: a line in its table here, and a field in `definition.py`."""

import re
from typing import Any, get_args

import msgspec

from access.labels import LABEL_NAMES
from compaction.jsonpaths import parse_path
from compaction.policies import load_policy
from compaction.rules import require_room_for
from compaction.tokens import estimate
from runs.agents import connectors, teamwork, values
from runs.agents.conditions import parse_condition
from runs.agents.definition import (
    BUDGET_RANGE,
    BUILTIN_TOOL_NAMES,
    Approval,
    ContextSettings,
    Definition,
    Effect,
    Guide,
    Input,
    InputType,
    Limits,
    Thinking,
    Tool,
)
from runs.agents.document import Document
from runs.agents.inputs import input_value
from runs.agents.tables import NAME, Tables
from runs.agents.wording import did_you_mean, shown

# DeepSeek takes 128; the rest is room for built-in tools.
MAX_TOOLS = 110
TOOL_CALLS_PER_STEP = 10
INPUT_NAME = re.compile(r"\w[\w-]{0,63}")
THINKING_ALIASES = {
    "false": "off",
    "none": "off",
    "true": "high",
    "minimal": "low",
    "medium": "high",
    "xhigh": "high",
    "ultra": "max",
}


def policy(value: Any) -> str:
    name = values.text(value)
    try:
        load_policy(name)
    except ValueError as error:
        raise ValueError(f"cannot be used: {error}") from None
    return name


def json_path(value: Any) -> str:
    path = values.filled_text(value)
    try:
        parse_path(path)
    except ValueError as error:
        raise ValueError(f"must be a JSON path: {error}.") from None
    return path


def conditions(value: Any) -> tuple[str, ...]:
    texts: tuple[str, ...] = values.list_of(values.filled_text)([value] if isinstance(value, str) else value)
    for text in texts:
        parse_condition(text)
    return texts


def flag_or_table(value: Any) -> Any:
    return value if isinstance(value, dict) else values.flag(value)


AGENT_KEYS: dict[str, values.Reader] = {
    "name": values.name,
    "description": values.text,
    "model": values.name,
    "instructions": values.file_name,
    "rules": values.list_of(values.filled_text),
    "thinking": values.one_of(get_args(Thinking), THINKING_ALIASES),
    "max_output_tokens": values.whole_number(1, 393_216),
    "model_timeout_seconds": values.seconds,
    "off_peak": values.flag,
    "interpreter": values.filled_text,
    "env": values.list_of(values.variable_name),
    "inputs": values.table,
    "limits": values.table,
    "context": values.table,
    "tools": values.table,
    "guides": values.table,
    "phases": values.table,
    **connectors.AGENT_KEYS,
    **teamwork.AGENT_KEYS,
}
INPUT_KEYS: dict[str, values.Reader] = {
    "type": values.one_of(get_args(InputType)),
    "description": values.text,
    "required": values.flag,
    "default": values.as_written,
    "choices": values.list_of(values.as_written),
}
LIMIT_KEYS: dict[str, values.Reader] = {
    "steps": values.whole_number(1, 10**8),
    "tool_calls": values.whole_number(1, 10**9),
    "cost_usd": values.dollars,
}
CONTEXT_KEYS: dict[str, values.Reader] = {
    "policy": policy,
    "budget_tokens": values.whole_number(BUDGET_RANGE[0], BUDGET_RANGE[-1]),
    "summary_model": values.name,
    "summary_window_tokens": values.whole_number(BUDGET_RANGE[0], BUDGET_RANGE[-1]),
    "rules_tokens": values.whole_number(1, 100_000),
    "whole_result_tokens": values.whole_number(60, 1_048_576),
    "keep_results": values.whole_number(1, 10_000),
    "summarize_at_tokens": values.whole_number(BUDGET_RANGE[0], BUDGET_RANGE[-1]),
    "summarize_at_characters": values.whole_number(2000, 10**7),
    "recall_model": values.filled_text,
}
APPROVAL_KEYS: dict[str, values.Reader] = {
    "when": conditions,
    "approvers": values.people,
    "preview": values.filled_text,
    "due_hours": values.hours,
    "valid_hours": values.hours,
    "second_person": values.flag,
    "people": values.whole_number(1, 5),
}
GUIDE_KEYS: dict[str, values.Reader] = {"file": values.file_name, "description": values.filled_text}
PHASE_KEYS: dict[str, values.Reader] = {"tools": values.list_of(values.filled_text)}
TOOL_KEYS: dict[str, values.Reader] = {
    "python": values.function_source,
    **connectors.TOOL_KEYS,
    "effect": values.one_of(get_args(Effect)),
    "timeout_seconds": values.seconds,
    "check": values.function_source,
    "check_after_seconds": values.seconds,
    "description": values.text,
    "approval": flag_or_table,
    "key": values.list_of(values.filled_text),
    "unique": values.one_of(("run", "agent")),
    "grounded": values.list_of(values.filled_text),
    "polls": values.flag,
    "show": values.list_of(json_path),
    "undo": values.filled_text,
    "fresh_minutes": values.minutes,
    "after_acceptance": values.flag,
    "label": values.one_of(tuple(LABEL_NAMES)),
}
TABLES = {
    "[limits]": LIMIT_KEYS,
    "[context]": CONTEXT_KEYS,
    "[tools.NAME]": TOOL_KEYS,
    "[inputs.NAME]": INPUT_KEYS,
    "[guides.NAME]": GUIDE_KEYS,
    "[phases.NAME]": PHASE_KEYS,
    **teamwork.TABLES,
    **connectors.TABLES,
}
EXAMPLES = {
    "model": '"deepseek-flash"',
    "instructions": '"instructions.md"',
    "file": '"refunds.md"',
    "description": '"When and how to refund"',
    "tools": '["read_ticket"]',
    "title": '"Net revenue retention"',
    "definition": '"Revenue this month from the customers of a year ago, over their revenue then."',
    **connectors.EXAMPLES,
    "effect": '"read" (or "idempotent", "repeatable", "once")',
}


def read_manifest(document: Document, folder_name: str) -> Definition:
    """The definition as written: `instructions` is still a file's name, and the tools have no schemas yet."""
    tables = Tables(document, AGENT_KEYS, TABLES, EXAMPLES)
    agent = tables.read((), AGENT_KEYS)
    limits = tables.read(("limits",), LIMIT_KEYS)
    limits.setdefault("tool_calls", TOOL_CALLS_PER_STEP * limits.get("steps", Limits().steps))
    agent["limits"] = Limits(**limits)
    agent["context"] = ContextSettings(**tables.read(("context",), CONTEXT_KEYS))
    agent["inputs"] = {name: read_input(tables, name) for name in agent.get("inputs", ())}
    sources = connectors.read_sources(tables, agent)
    agent["tools"] = {name: read_tool(tables, name, sources) for name in agent.get("tools", ())}
    needed = [name for tool in agent["tools"].values() if tool.connector for name in tool.connector.variables]
    agent["connector_env"] = tuple(name for name in dict.fromkeys(needed) if name not in agent.get("env", ()))
    agent["env"] = (*agent.get("env", ()), *agent["connector_env"])
    if len(agent["tools"]) > MAX_TOOLS:
        surplus = list(agent["tools"])[MAX_TOOLS]
        raise document.fault(
            ("tools", surplus), f"an agent can have {MAX_TOOLS} tools; this has {len(agent['tools'])}."
        )
    agent["guides"] = {name: read_guide(tables, name) for name in agent.get("guides", ())}
    agent["phases"] = {name: read_phase(tables, name, agent["tools"]) for name in agent.get("phases", ())}
    agent |= teamwork.read_tables(tables, agent)
    try:
        require_room_for(agent.get("rules", ()), agent["context"].rules_tokens, estimate)
    except ValueError as error:
        raise document.fault(("rules",), f"{error}. Shorten them, or raise that under [context].") from None
    # Last, so that a key typed under the wrong heading is reported there and not as missing.
    tables.require((), agent, "model", "instructions")
    if "name" not in agent:
        try:
            agent["name"] = values.name(folder_name)
        except ValueError:
            raise document.fault((), "the folder's name cannot be the agent's name. Set 'name'.") from None
    return Definition(**agent)


def read_input(tables: Tables, name: str) -> Input:
    path = ("inputs", name)
    keys = tables.read(path, INPUT_KEYS)
    if not INPUT_NAME.fullmatch(name):
        raise tables.document.fault(path, f"the input name {shown(name)} must be 1 to 64 letters, digits, _ or -.")
    default, choices = keys.pop("default", None), keys.pop("choices", ())
    declared = Input(**keys)
    try:
        declared = msgspec.structs.replace(declared, choices=tuple(input_value(declared, item) for item in choices))
    except ValueError as error:
        raise tables.document.fault((*path, "choices"), f"each of 'choices' {error}") from None
    if default is None:
        return declared
    try:
        return msgspec.structs.replace(declared, required=False, default=input_value(declared, default))
    except ValueError as error:
        raise tables.document.fault((*path, "default"), f"'default' {error}") from None


def read_tool(tables: Tables, name: str, sources: connectors.Sources) -> Tool:
    path = ("tools", name)
    keys = tables.read(path, TOOL_KEYS)
    if not NAME.fullmatch(name):
        raise tables.document.fault(path, f"the tool name {shown(name)} must be 1 to 64 ASCII letters, digits, _ or -.")
    if name in BUILTIN_TOOL_NAMES:
        raise tables.document.fault(path, f"'{name}' is the name of a built-in tool. Choose another.")
    rule = keys.pop("approval", None)
    keys = connectors.connect_tool(tables, path, keys, sources)
    if isinstance(rule, dict):
        keys["approval"] = Approval(**tables.read((*path, "approval"), APPROVAL_KEYS))
    elif rule is not None:
        # A command comes with an approval of its own, which only `false` takes away.
        keys["approval"] = keys.get("approval", Approval()) if rule else None
    if keys.get("unique") == "agent" and keys["effect"] not in ("once", "idempotent"):
        raise tables.document.fault(
            (*path, "unique"), '\'unique\' is for tools whose effect is "once" or "idempotent".'
        )
    return Tool(**{"name": name, "description": "", "parameters": {}, **keys})


def read_guide(tables: Tables, name: str) -> Guide:
    """Its `text` is still a file's name."""
    keys = tables.read_named(("guides", name), GUIDE_KEYS, *GUIDE_KEYS)
    return Guide(" ".join(keys["description"].split()), keys["file"])


def read_phase(tables: Tables, name: str, tools: dict[str, Tool]) -> tuple[str, ...]:
    allowed: tuple[str, ...] = tables.read_named(("phases", name), PHASE_KEYS, "tools")["tools"]
    for tool in allowed:
        if tool not in tools and tool not in BUILTIN_TOOL_NAMES:
            cause = f"the phase {name} names {shown(tool)}, which is not one of the agent's tools."
            raise tables.document.fault(("phases", name, "tools"), cause + did_you_mean(tool, tools))
    return allowed
