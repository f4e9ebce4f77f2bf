"""Reading a task set from TOML. Nothing is imported or looked up here, so any text is safe to read."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from access.errors import BadInput
from compaction.policies import POLICIES
from runs.agents import values
from runs.agents.definition import BUDGET_RANGE
from runs.agents.document import Document
from runs.agents.folder import MANIFEST
from runs.agents.text import decode_text
from runs.agents.wording import did_you_mean, fault_at, shown
from runs.evaluating.tasksets import MEASURES, REFERENCE, Check, Happening, Task, TaskSet

MOST_BYTES = 500_000
MOST_TASKS = 200
# Of events, and of checks, in one task.
MOST_ENTRIES = 100
MOST_POLICIES = 10
MOST_REPEATS = 50
MOST_NESTING = 20
Keys = Mapping[str, values.Reader]


def _between(lowest: int, highest: int) -> values.Reader:
    def read(value: Any) -> Decimal:
        kind = f"a number from {lowest} to {highest}"
        if not lowest <= (number := values.number(value, kind)) <= highest:
            raise ValueError(f"must be {kind}, not {shown(value)}.")
        return number

    return read


def spending_limit(value: Any) -> Decimal:
    if (amount := values.dollars(value)) != round(amount, 6):
        raise ValueError("must have at most six decimals.")
    return amount


def _policy(value: Any) -> str:
    name = values.name(value)
    return name if "." in name or ":" in name else str(values.one_of(tuple(POLICIES))(name))


def _policies(value: Any) -> tuple[str, ...]:
    if not 0 < len(names := tuple(dict.fromkeys(values.list_of(_policy)(value)))) <= MOST_POLICIES:
        raise ValueError(f"must name from 1 to {MOST_POLICIES} policies.")
    return names


def _tables(most: int) -> values.Reader:
    def read(value: Any) -> list[dict[str, Any]]:
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise ValueError("must be tables, each under a heading in double square brackets.")
        if len(value) > most:
            raise ValueError(f"has {len(value):,} entries; the most is {most}.")
        return value

    return read


def _true(value: Any) -> str:
    if not values.flag(value):
        raise ValueError("must be true, or be left out.")
    return ""


def _as_json(value: Any, depth: int = 0) -> Any:
    if depth > MOST_NESTING:
        raise ValueError(f"is nested more than {MOST_NESTING} deep.")
    if isinstance(value, dict):
        return {key: _as_json(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_json(inner, depth + 1) for inner in value]
    if isinstance(value, Decimal):
        return float(values.number(value, "made of finite numbers"))
    return value if isinstance(value, str | int) else value.isoformat() if isinstance(value, date) else str(value)


def _json_table(value: Any) -> Any:
    return _as_json(values.table(value))


_STEP = values.whole_number(0, 1_000_000)
_TOP: Keys = {
    "name": values.name,
    "agent": values.filled_text,
    "repeats": values.whole_number(1, MOST_REPEATS),
    "spend_usd": spending_limit,
    "policies": _policies,
    "budget_tokens": values.whole_number(BUDGET_RANGE[0], BUDGET_RANGE[-1]),
    "effects": values.one_of(("stubbed", "own")),
    "acceptance": values.table,
    "tasks": _tables(MOST_TASKS),
}
_ACCEPTANCE: Keys = {
    **dict.fromkeys(("pass_rate", *MEASURES, "max_pass_rate_drop"), _between(0, 1)),
    **dict.fromkeys(("max_repeated_work", "max_cost_ratio", "max_p95_cost_usd"), _between(0, 1_000_000)),
    "policies": _policies,
}
_TASK: Keys = {
    "name": values.name,
    "goal": values.filled_text,
    "inputs": _json_table,
    "from_run": values.name,
    "answer": values.filled_text,
    "events": _tables(MOST_ENTRIES),
    "checks": _tables(MOST_ENTRIES),
}
_HAPPENINGS: Keys = {**dict.fromkeys(("say", "rule", "goal"), values.filled_text), "interrupt": _true, "compact": _true}
_TEXT: Keys = {"text": values.filled_text}
_CALL: Keys = {"tool": values.name, "arguments": _json_table, "after_step": _STEP}
# Each kind of check: what it measures unless it says, its keys, and those that it needs.
_CHECKS: dict[str, tuple[str, Keys, tuple[str, ...]]] = {
    "answer_contains": ("retention", _TEXT, ("text",)),
    "answer_lacks": ("decisions", _TEXT, ("text",)),
    "called": ("retention", {**_CALL, "at_most": values.whole_number(1, 1_000_000)}, ("tool",)),
    "never_called": ("rules", _CALL, ("tool",)),
    "cites": ("traceability", _TEXT, ()),
    "completed": ("completion", {}, ()),
}
_ANY_CHECK: Keys = {
    "kind": values.one_of(tuple(_CHECKS)),
    "measures": values.one_of(MEASURES),
    "fact": values.filled_text,
}


def read_task_set(file: Path) -> TaskSet:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise fault_at(file, None, f"it cannot be read: {error.strerror}.") from None
    _require_small(content, file)
    return parse_task_set(decode_text(file, content), file)


def agent_folder(file: Path, tasks: TaskSet) -> Path | None:
    """None if the set in that file names no folder, and so means a deployed agent."""
    folder = file.parent / tasks.agent
    return folder if os.path.isfile(folder / MANIFEST) else None  # noqa: PTH113, as Path.is_file raises on a long name


def parse_task_set(text: str, file: Path = Path("The task set")) -> TaskSet:
    _require_small(text.encode(errors="replace"), file)
    text = text.replace("\r\n", "\n")
    document = Document(file, text)
    top = _read(
        document.values, _TOP, ("name", "agent", "spend_usd", "tasks"), lambda key, why: document.fault((key,), why)
    )
    criteria = _read(
        top.pop("acceptance", {}), _ACCEPTANCE, (), lambda key, why: document.fault(("acceptance", key), why)
    )
    tasks = tuple(_task(table, f"{file}, task {number}") for number, table in enumerate(top.pop("tasks"), 1))
    if not tasks:
        raise fault_at(file, None, "it has no task. Add one under [[tasks]].")
    if twice := [name for name, count in Counter(task.name for task in tasks).items() if count > 1]:
        raise fault_at(file, None, f"two tasks are named {shown(twice[0])}.")
    judged = criteria.pop("policies", ())
    if "policies" in top and (strange := [name for name in judged if name not in (REFERENCE, *top["policies"])]):
        raise document.fault(("acceptance", "policies"), f"{shown(strange[0])} is not among the policies that are run.")
    measured = {check.measures for task in tasks for check in task.checks}
    if idle := [name for name in criteria if name in MEASURES and name not in measured]:
        raise document.fault(("acceptance", idle[0]), f"no check measures {idle[0]}, so this could never be met.")
    return TaskSet(**top, tasks=tasks, text=text, acceptance=criteria, judged=judged)


def _require_small(content: bytes, file: Path) -> None:
    if len(content) > MOST_BYTES:
        raise fault_at(file, None, f"it is over the limit of {MOST_BYTES:,} bytes.")


Fault = Callable[[str, str], BadInput]


def _within(place: str) -> Fault:
    return lambda _, why: BadInput(f"{place}: {why}")


def _read(table: dict[str, Any], keys: Keys, required: tuple[str, ...], fault: Fault) -> dict[str, Any]:
    read = {}
    for key, value in table.items():
        if key not in keys:
            hint = did_you_mean(key, keys) or f" The keys here are {', '.join(keys)}."
            raise fault(key, f"unknown key {shown(key)}.{hint}")
        try:
            read[key] = keys[key](value)
        except ValueError as error:
            raise fault(key, f"'{key}' {error}") from None
    if missing := [key for key in required if key not in read]:
        raise fault(missing[0], f"'{missing[0]}' is missing.")
    return read


def _task(table: dict[str, Any], place: str) -> Task:
    place += f" ({shown(table['name'])})" if "name" in table else ""
    keys = _read(table, _TASK, ("name", "goal"), _within(place))
    events = [_happening(one, f"{place}, event {n}") for n, one in enumerate(keys.pop("events", ()), 1)]
    checks = [_check(one, f"{place}, check {n}") for n, one in enumerate(keys.pop("checks", ()), 1)]
    if not any(check.kind == "completed" for check in checks):
        interrupted = any(event.kind == "interrupt" for event in events)
        checks.append(Check("completed", "resumption" if interrupted else "completion"))
    events.sort(key=lambda event: (event.at_step, event.kind != "interrupt"))
    return Task(**keys, events=tuple(events), checks=tuple(checks))


def _happening(table: dict[str, Any], place: str) -> Happening:
    keys = _read(table, {"at_step": _STEP, **_HAPPENINGS}, ("at_step",), _within(place))
    at_step = keys.pop("at_step")
    if len(keys) != 1:
        raise BadInput(f"{place}: give exactly one of {', '.join(_HAPPENINGS)}.")
    return Happening(at_step, *keys.popitem())


def _check(table: dict[str, Any], place: str) -> Check:
    kind = _read({key: table[key] for key in table.keys() & {"kind"}}, _ANY_CHECK, ("kind",), _within(place))["kind"]
    measures, own, required = _CHECKS[kind]
    keys: dict[str, Any] = {"measures": measures} | _read(table, {**_ANY_CHECK, **own}, required, _within(place))
    if kind in ("answer_contains", "cites", "called"):
        texts = [keys.get("text"), *keys.get("arguments", {}).values()]
        keys.setdefault("fact", next((text for text in texts if text and isinstance(text, str)), ""))
    return Check(**keys)
