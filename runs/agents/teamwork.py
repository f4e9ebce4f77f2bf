"""The parts of `agent.toml` about work that others take part in: owners, results, subtasks, metrics, deliverable."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from runs.agents import values
from runs.agents.contracts import read_contract
from runs.agents.definition import Definition, Deliverable, Inbox, Metric, Subtask, Tool
from runs.agents.document import Document, KeyPath
from runs.agents.tables import Keys, Tables

MAX_SUBTASKS = 50
MAX_METRICS = 100
AGENT_KEYS: Keys = {
    "inbox": values.table,
    "result": values.file_name,
    "subtasks": values.table,
    "period": values.filled_text,
    "metrics": values.table,
    "deliverable": values.table,
}
INBOX_KEYS: Keys = {"owners": values.people, "due_hours": values.hours, "ask": values.flag}
SUBTASK_KEYS: Keys = {
    "description": values.filled_text,
    "instructions": values.file_name,
    "tools": values.list_of(values.filled_text),
    "metrics": values.list_of(values.filled_text),
    "inputs": values.list_of(values.filled_text),
    "result": values.file_name,
    "model": values.name,
    "steps": values.whole_number(1, 10**8),
    "cost_usd": values.dollars,
    "tries": values.whole_number(1, 10),
}
METRIC_KEYS: Keys = {"title": values.name, "definition": values.filled_text, "owners": values.people}
DELIVERABLE_KEYS: Keys = {"title": values.name, "owners": values.people, "required": values.flag}
TABLES = {
    "[inbox]": INBOX_KEYS,
    "[subtasks.NAME]": SUBTASK_KEYS,
    "[metrics.NAME]": METRIC_KEYS,
    "[deliverable]": DELIVERABLE_KEYS,
}


def read_tables(tables: Tables, agent: dict[str, Any]) -> dict[str, Any]:
    """`agent` has its inputs and tools. Instructions and results stay files' names until `load_files`."""
    for key, most in (("subtasks", MAX_SUBTASKS), ("metrics", MAX_METRICS)):
        if len(agent.get(key, ())) > most:
            raise tables.document.fault((key,), f"an agent can have {most} {key}; this has {len(agent[key])}.")
    metrics = {
        name: Metric(**tables.read_named(("metrics", name), METRIC_KEYS, "title", "definition"))
        for name in agent.get("metrics", ())
    }
    read = {
        "inbox": Inbox(**tables.read(("inbox",), INBOX_KEYS)),
        "metrics": metrics,
        "subtasks": {name: _subtask(tables, name, agent | {"metrics": metrics}) for name in agent.get("subtasks", ())},
    }
    if "deliverable" in agent:
        keys = tables.read(("deliverable",), DELIVERABLE_KEYS)
        tables.require(("deliverable",), keys, "title")
        read["deliverable"] = Deliverable(**keys)
    if "period" in agent:
        tables.require_known(("period",), [agent["period"]], agent["inputs"], "inputs")
    for tool in agent["tools"].values():
        tables.require_known(("tools", tool.name, "undo"), filter(None, [tool.undo]), agent["tools"], "tools")
        if tool.after_acceptance and "deliverable" not in read:
            cause = "'after_acceptance' needs something to accept. Add a [deliverable] table."
            raise tables.document.fault(("tools", tool.name, "after_acceptance"), cause)
    return read


def _subtask(tables: Tables, name: str, agent: dict[str, Any]) -> Subtask:
    path = ("subtasks", name)
    keys = tables.read_named(path, SUBTASK_KEYS, "description", "instructions", "tools")
    for key in ("tools", "metrics", "inputs"):
        tables.require_known((*path, key), keys.get(key, ()), agent[key], key)
    return Subtask(**keys)


def load_files(document: Document, written: Definition, text_of: Callable[[KeyPath, Any], str]) -> Definition:
    """`text_of` takes the key that names a file, and that name."""

    def contract(key: KeyPath, name: Any) -> dict[str, Any] | None:
        return None if name is None else read_contract(document.file.parent / name, text_of(key, name))

    subtasks = {
        name: replace(
            subtask,
            instructions=text_of(("subtasks", name, "instructions"), subtask.instructions),
            result=contract(("subtasks", name, "result"), subtask.result),
        )
        for name, subtask in written.subtasks.items()
    }
    return replace(written, result=contract(("result",), written.result), subtasks=subtasks)


def require_fitting_undo(document: Document, tool: Tool, tools: dict[str, Tool]) -> None:
    """For tools that have their schemas."""
    if tool.undo is None:
        return
    undo, key = tools[tool.undo], ("tools", tool.name, "undo")
    if "read" in (tool.effect, undo.effect) or undo is tool:
        raise document.fault(key, "'undo' goes on a tool that has an effect, and names another that has one.")
    always_given = {*tool.parameters.get("required", ()), *tool.defaults}
    if missing := [name for name in undo.parameters.get("required", ()) if name not in always_given]:
        cause = f"{undo.name} needs '{missing[0]}', which a call of {tool.name} does not have to pass on."
        raise document.fault(key, cause)
