"""SWE-agent's `.traj` files.

`trajectory` is the record of the steps, with whole observations and the replies that had to be asked for again.
`history` is the prompt: it adds the opening messages and, under function calling, the calls as the model wrote them.
"""

import json
import re
from collections import defaultdict, deque
from contextlib import suppress
from itertools import takewhile, zip_longest
from typing import Any

from access.errors import BadInput
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_json, dig, model_name, with_numbers
from runs.ingest.formats.chat_fields import checked_role, read_calls, read_content, read_reasoning
from runs.ingest.formats.figures import cost, counted
from runs.ingest.formats.message_search import role_of
from runs.ingest.limits import check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Reply, Said, Transcript

FORMAT = "swe-agent"
DESCRIPTION = "SWE-agent trajectories"
COMMAND_NAME = re.compile(r"\s*([A-Za-z_][\w-]{0,63})(?:\s|$)", re.ASCII)
# The configuration is a few pages of templates. It is parsed only for the model's name.
MAX_CONFIG_CHARS = 1_000_000


def read(document: Document, notes: Notes) -> list[Transcript]:
    run = _find_run(document.value)
    if run is None:
        return []
    steps = _numbered(run, "trajectory", "trajectory step")
    history = _numbered(run, "history", "history message") or _first_prompt(steps)
    opening = list(takewhile(lambda message: not _is_reply(message), history))
    turns = Turns(notes)
    _add_opening(turns, opening, notes)
    _add_steps(turns, steps or _steps_from(history[len(opening) :], notes), history)
    stats = with_numbers(dig(run.values, "info", "model_stats"))
    usage = counted(dig(stats, "tokens_sent"), dig(stats, "tokens_received"))
    # `total_cost` covers the whole batch that the run was part of.
    return [turns.transcript(FORMAT, _model(run.get("replay_config")), usage, cost(dig(stats, "instance_cost")))]


def _find_run(value: Any) -> Fields | None:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    attempts = [attempt for attempt in _listed(value, "attempts") if _is_run(attempt)]
    if len(attempts) > 1:
        raise BadInput(f"it holds several conversations ({len(attempts)} attempts). Put each in a file of its own.")
    return next((Fields(run, "the run") for run in (value, *attempts) if _is_run(run)), None)


def _listed(value: object, key: str) -> list[Any]:
    items = dig(value, key)
    return items if isinstance(items, list) else []


def _is_run(value: object) -> bool:
    def holds(key: str, *fields: str) -> bool:
        return any(isinstance(item, dict) and all(field in item for field in fields) for item in _listed(value, key))

    return (
        holds("trajectory", "action", "observation", "response")
        or holds("trajectory", "action", "observation", "thought")
        or holds("history", "role", "action", "thought")
        or (dig(value, "trajectory") == [] and holds("history", "role", "agent"))
    )


def _numbered(parent: Fields, key: str, label: str) -> list[Fields]:
    items = parent.items(key)
    check_count(len(items), f"{label}s")
    return [Fields.of(item, f"{label} {number}") for number, item in enumerate(items, 1)]


def _first_prompt(steps: list[Fields]) -> list[Fields]:
    """A step carries its prompt as `query` since version 1.1, and as `messages` in 1.0."""
    for key in ("query", "messages"):
        if steps and any(_listed(steps[0].values, key)):
            return _numbered(steps[0], key, f"trajectory step 1, {key} message")
    return []


def _is_reply(message: Fields) -> bool:
    return role_of(message.values) == "assistant" and not message.get("is_demo")


def _add_opening(turns: Turns, opening: list[Fields], notes: Notes) -> None:
    """A demonstration was part of the prompt, but its steps are not this run's."""
    for message in opening:
        text, role = read_content(message, notes), checked_role(message)
        if message.get("is_demo") and role == "assistant":
            notes.add(message.place, "a demonstration's reply is shown as a user message, not as a step")
        turns.add_said(
            Said("system" if role in ("system", "developer") else "user", text),
            may_be_goal=role == "user" and not message.get("is_demo"),
        )


def _steps_from(history: list[Fields], notes: Notes) -> list[Fields]:
    """Without `trajectory`, an observation survives only as the message after its action."""
    steps = []
    for message, following in zip_longest(history, history[1:]):
        if _is_reply(message):
            observation = read_content(following, notes) if following and not _is_reply(following) else None
            step = {**message.values, "response": read_content(message, notes), "observation": observation}
            steps.append(Fields(step, message.place))
    return steps


def _add_steps(turns: Turns, steps: list[Fields], history: list[Fields]) -> None:
    # A rejected reply is in `trajectory` alone, so the two lists are matched by action, not by position.
    replies: dict[str, deque[Fields]] = defaultdict(deque)
    for message in filter(_is_reply, history):
        replies[message.text("action").strip()].append(message)
    for step in steps:
        if "action" not in step.values:
            raise BadInput(f"{step.at('action')}: missing.")
        matches = replies[step.text("action").strip()]
        message = matches.popleft() if matches else step
        calls = read_calls(message) or _command(step.text("action"))
        turns.add_reply(Reply(step.text("response") or step.text("thought"), read_reasoning(message), calls))
        observation = step.text("observation")
        if observation or (calls and step.get("observation") is not None):
            turns.add_result(observation, step.place)


def _command(action: str) -> tuple[Call, ...]:
    if not action.strip():
        return ()
    name = COMMAND_NAME.match(action)
    return (Call("", name[1] if name else "bash", as_json({"command": action})),)


def _model(config: object) -> str | None:
    if isinstance(config, str) and len(config) <= MAX_CONFIG_CHARS:
        with suppress(ValueError, RecursionError):
            config = json.loads(config)
    return model_name(dig(config, "agent", "model", "name"))
