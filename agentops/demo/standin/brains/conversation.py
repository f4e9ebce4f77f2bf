"""A request as a brain reads it. Nothing outside the request is known."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from agentops.demo.standin.answers import Json


@dataclass(frozen=True)
class Outcome:
    """A tool call with its result."""

    tool: str
    arguments: Json
    text: str

    @property
    def error(self) -> str | None:
        return self.text.removeprefix("Error: ") if self.text.startswith("Error: ") else None

    @property
    def reference(self) -> str | None:
        """Set when the text is a preview or a page of something larger, or the agent must cite its results."""
        found = re.match(r"\[(ev_\w+)", self.text)
        return found[1] if found else None


@dataclass(frozen=True)
class Conversation:
    instructions: str
    goal: str
    inputs: Json
    tools: dict[str, Json]  # Each tool's parameter schema.
    earlier: str  # The summaries that stand for dropped steps.
    state: str  # What code carried over: milestones, notes, effects and failures.
    steps: list[list[Outcome]]
    turns: list[str | Outcome]  # In order: what the user's side said, the goal first, and each call's outcome.
    replies: list[str]  # The words of its own replies.
    unanswered: list[str]  # What was said since the latest reply.
    wants_summary: bool
    was_warned: bool  # Of a compaction, since the latest reply.

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for step in self.steps for outcome in step]


def read(request: Json) -> Conversation:
    messages = request["messages"]
    said = [_text(message) for message in messages if message["role"] == "user"]
    opening = said[0] if said else ""
    inputs = re.search(r"^Inputs: (\{.*)", opening, re.MULTILINE | re.DOTALL)
    offered = None if request.get("tool_choice") == "none" else request.get("tools")
    functions = [tool["function"] for tool in offered or ()]
    unanswered = [*map(_text, takewhile(lambda message: message["role"] == "user", reversed(messages)))]
    steps = _steps(messages)
    outcomes = (outcome for step in steps for outcome in step)
    return Conversation(
        instructions="\n".join(_text(message) for message in messages if message["role"] == "system"),
        goal=(opening[: inputs.start()] if inputs else opening).strip(),
        inputs=leading_object(inputs[1]) if inputs else {},
        tools={function["name"]: function.get("parameters") or {} for function in functions},
        earlier="\n".join(text for text in said if text.startswith("[Earlier steps]")),
        state="\n".join(text for text in said if text.startswith("[Current state]")),
        steps=steps,
        turns=[next(outcomes) if m["role"] == "tool" else _text(m) for m in messages if m["role"] in ("user", "tool")],
        replies=[_text(message) for message in messages if message["role"] == "assistant" and message.get("content")],
        unanswered=unanswered[::-1],
        wants_summary=messages[-1]["role"] == "user" and said[-1].startswith("[Summary request]"),
        was_warned=any(text.startswith("[Notice]") for text in unanswered),
    )


def leading_object(text: str) -> Json:
    """The JSON object that the text starts with, or an empty one."""
    with suppress(ValueError):
        value, _ = json.JSONDecoder().raw_decode(text)
        if isinstance(value, dict):
            return value
    return {}


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def _steps(messages: list[Json]) -> list[list[Outcome]]:
    steps: list[list[Outcome]] = []
    calls: dict[str, Json] = {}
    for message in messages:
        if message["role"] == "assistant" and message.get("tool_calls"):
            calls = {call["id"]: call["function"] for call in message["tool_calls"]}
            steps.append([])
        elif message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            steps[-1].append(Outcome(call["name"], leading_object(call["arguments"]), _text(message)))
    return steps


def _text(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n\n".join(part["text"] for part in content)
