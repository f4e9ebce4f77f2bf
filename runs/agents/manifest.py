"""The keys of `agent.toml`. To add one: a line in its table here, and a field in `definition.py`."""

import re
from typing import Any, get_args

import msgspec

from compaction.jsonpaths import parse_path
from compaction.policies import load_policy
from compaction.rules import require_room_for
from compaction.tokens import estimate
from runs.agents import values
from runs.agents.conditions import parse_condition
from runs.agents.definition import (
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
from runs.agents.document import Document, KeyPath
from runs.agents.inputs import input_value
from runs.agents.wording import did_you_mean, shown

# DeepSeek takes 128; the rest is room for built-in tools.
MAX_TOOLS = 120
TOOL_CALLS_PER_STEP = 10
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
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


def approvers(value: Any) -> tuple[str, ...]:
    if not (names := values.list_of(values.filled_text)(value)):
        raise ValueError("names nobody. Leave it out to let any operator approve.")
    return tuple(name.strip() for name in names)


def hours(value: Any) -> float:
    return float(values.positive_number(value, "hours", 100_000))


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
    "interpreter": values.filled_text,
    "env": values.list_of(values.variable_name),
    "inputs": values.table,
    "limits": values.table,
    "context": values.table,
    "tools": values.table,
    "guides": values.table,
    "phases": values.table,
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
    "budget_tokens": values.whole_number(500, 1_048_576),
    "summary_model": values.name,
    "summary_window_tokens": values.whole_number(500, 1_048_576),
    "rules_tokens": values.whole_number(1, 100_000),
    "whole_result_tokens": values.whole_number(60, 1_048_576),
    "keep_results": values.whole_number(1, 10_000),
    "summarize_at_tokens": values.whole_number(500, 1_048_576),
    "summarize_at_characters": values.whole_number(2000, 10**7),
    "recall_model": values.filled_text,
}
APPROVAL_KEYS: dict[str, values.Reader] = {
    "when": conditions,
    "approvers": approvers,
    "preview": values.filled_text,
    "due_hours": hours,
    "valid_hours": hours,
}
GUIDE_KEYS: dict[str, values.Reader] = {"file": values.file_name, "description": values.filled_text}
PHASE_KEYS: dict[str, values.Reader] = {"tools": values.list_of(values.filled_text)}
TOOL_KEYS: dict[str, values.Reader] = {
    "python": values.function_source,
    "effect": values.one_of(get_args(Effect)),
    "timeout_seconds": values.seconds,
    "check": values.function_source,
    "description": values.text,
    "approval": flag_or_table,
    "key": values.list_of(values.filled_text),
    "unique": values.one_of(("run", "agent")),
    "grounded": values.list_of(values.filled_text),
    "polls": values.flag,
    "show": values.list_of(json_path),
}
TABLES = {
    "[limits]": LIMIT_KEYS,
    "[context]": CONTEXT_KEYS,
    "[tools.NAME]": TOOL_KEYS,
    "[inputs.NAME]": INPUT_KEYS,
    "[guides.NAME]": GUIDE_KEYS,
    "[phases.NAME]": PHASE_KEYS,
}
EXAMPLES = {
    "model": '"deepseek-flash"',
    "instructions": '"instructions.md"',
    "file": '"refunds.md"',
    "description": '"When and how to refund"',
    "tools": '["read_ticket"]',
    "python": '"tools.py:function"',
    "effect": '"read" (or "idempotent", "repeatable", "once")',
}


def read_manifest(document: Document, folder_name: str) -> Definition:
    """The definition as written: `instructions` is still a file's name, and the tools have no schemas yet."""
    agent = read_table(document, (), AGENT_KEYS)
    limits = read_table(document, ("limits",), LIMIT_KEYS)
    limits.setdefault("tool_calls", TOOL_CALLS_PER_STEP * limits.get("steps", Limits().steps))
    agent["limits"] = Limits(**limits)
    agent["context"] = ContextSettings(**read_table(document, ("context",), CONTEXT_KEYS))
    agent["inputs"] = {name: read_input(document, name) for name in agent.get("inputs", ())}
    agent["tools"] = {name: read_tool(document, name) for name in agent.get("tools", ())}
    if len(agent["tools"]) > MAX_TOOLS:
        surplus = list(agent["tools"])[MAX_TOOLS]
        raise document.fault(
            ("tools", surplus), f"an agent can have {MAX_TOOLS} tools; this has {len(agent['tools'])}."
        )
    agent["guides"] = {name: read_guide(document, name) for name in agent.get("guides", ())}
    agent["phases"] = {name: read_phase(document, name, agent["tools"]) for name in agent.get("phases", ())}
    try:
        require_room_for(agent.get("rules", ()), agent["context"].rules_tokens, estimate)
    except ValueError as error:
        raise document.fault(("rules",), f"{error}. Shorten them, or raise that under [context].") from None
    # Last, so that a key typed under the wrong heading is reported there and not as missing.
    require(document, (), agent, "model", "instructions")
    if "name" not in agent:
        try:
            agent["name"] = values.name(folder_name)
        except ValueError:
            raise document.fault((), "the folder's name cannot be the agent's name. Set 'name'.") from None
    return Definition(**agent)


def read_input(document: Document, name: str) -> Input:
    path = ("inputs", name)
    keys = read_table(document, path, INPUT_KEYS)
    if not INPUT_NAME.fullmatch(name):
        raise document.fault(path, f"the input name {shown(name)} must be 1 to 64 letters, digits, _ or -.")
    default, choices = keys.pop("default", None), keys.pop("choices", ())
    declared = Input(**keys)
    try:
        declared = msgspec.structs.replace(declared, choices=tuple(input_value(declared, item) for item in choices))
    except ValueError as error:
        raise document.fault((*path, "choices"), f"each of 'choices' {error}") from None
    if default is None:
        return declared
    try:
        return msgspec.structs.replace(declared, required=False, default=input_value(declared, default))
    except ValueError as error:
        raise document.fault((*path, "default"), f"'default' {error}") from None


def read_tool(document: Document, name: str) -> Tool:
    path = ("tools", name)
    keys = read_table(document, path, TOOL_KEYS)
    if not TOOL_NAME.fullmatch(name):
        raise document.fault(path, f"the tool name {shown(name)} must be 1 to 64 ASCII letters, digits, _ or -.")
    if name in BUILTIN_TOOL_NAMES:
        raise document.fault(path, f"'{name}' is the name of a built-in tool. Choose another.")
    require(document, path, keys, "python", "effect")
    if isinstance(rule := keys.pop("approval", False), dict):
        keys["approval"] = Approval(**read_table(document, (*path, "approval"), APPROVAL_KEYS))
    elif rule:
        keys["approval"] = Approval()
    if keys.get("unique") == "agent" and keys["effect"] not in ("once", "idempotent"):
        raise document.fault((*path, "unique"), '\'unique\' is for tools whose effect is "once" or "idempotent".')
    return Tool(**{"name": name, "description": "", "parameters": {}, **keys})


def read_guide(document: Document, name: str) -> Guide:
    """Its `text` is still a file's name."""
    keys = read_named(document, ("guides", name), GUIDE_KEYS)
    return Guide(" ".join(keys["description"].split()), keys["file"])


def read_phase(document: Document, name: str, tools: dict[str, Tool]) -> tuple[str, ...]:
    allowed: tuple[str, ...] = read_named(document, ("phases", name), PHASE_KEYS)["tools"]
    for tool in allowed:
        if tool not in tools and tool not in BUILTIN_TOOL_NAMES:
            cause = f"the phase {name} names {shown(tool)}, which is not one of the agent's tools."
            raise document.fault(("phases", name, "tools"), cause + did_you_mean(tool, tools))
    return allowed


def read_named(document: Document, path: KeyPath, readers: dict[str, values.Reader]) -> dict[str, Any]:
    """A table whose name the model will use, and whose keys are all required."""
    keys = read_table(document, path, readers)
    if not TOOL_NAME.fullmatch(path[-1]):
        raise document.fault(path, f"the name {shown(path[-1])} must be 1 to 64 ASCII letters, digits, _ or -.")
    require(document, path, keys, *readers)
    return keys


def read_table(document: Document, path: KeyPath, readers: dict[str, values.Reader]) -> dict[str, Any]:
    written = document.values
    for key in path:
        written = written.get(key, {})
    if not isinstance(written, dict):
        section, name = path
        hint = misplaced(name, (section,)) or f" Give each its own heading, as in [{section}.{name}]."
        raise document.fault(path, f"{shown(name)} in [{section}] must be a table.{hint}")
    read = {}
    for key, value in written.items():
        if key not in readers:
            hint = misplaced(key, path) or did_you_mean(key, readers) or f" The keys here are {', '.join(readers)}."
            raise document.fault((*path, key), f"unknown key {shown(key)}{within(path)}.{hint}")
        try:
            read[key] = readers[key](value)
        except ValueError as error:
            raise document.fault((*path, key), f"'{key}'{within(path)} {error}") from None
    return read


def require(document: Document, path: KeyPath, read: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in read:
            raise document.fault(path, f"'{key}' is missing{within(path)}. Add a line like {key} = {EXAMPLES[key]}.")


def misplaced(key: str, path: KeyPath) -> str:
    if path and key in AGENT_KEYS:
        return " It is a top-level key: move it above the first [table] heading."
    return next((f" It belongs under {heading}." for heading, keys in TABLES.items() if key in keys), "")


def within(path: KeyPath) -> str:
    return f" in [{'.'.join(path)}]" if path else ""
