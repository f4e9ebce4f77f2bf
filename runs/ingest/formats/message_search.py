"""Finds the lists of chat messages in a JSON value, under whatever keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runs.ingest.fields import quoted

ROLES = ("system", "developer", "user", "assistant", "tool", "function")
BODY_KEYS = ("content", "tool_calls", "function_call", "refusal", "audio")


@dataclass(frozen=True)
class Found:
    # A list of messages, or one message that is in no such list.
    value: Any
    keys: tuple[str | int, ...]
    # The objects and lists around it, outermost first.
    parents: tuple[Any, ...]

    @property
    def path(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else "." + quoted(key)[1:-1] for key in self.keys)
        return "".join(steps).removeprefix(".")

    @property
    def has_sibling_records(self) -> bool:
        return any(isinstance(parent, list) and len(parent) > 1 for parent in self.parents)


def is_message(value: object) -> bool:
    return isinstance(value, dict) and role_of(value) in ROLES and any(key in value for key in BODY_KEYS)


def role_of(message: dict[str, Any]) -> str:
    role = message.get("role")
    return role.lower() if isinstance(role, str) else ""


def find_messages(value: object) -> Iterator[Found]:
    keys: list[str | int] = []
    parents: list[Any] = []

    def search(node: object) -> Iterator[Found]:
        # One sound message marks a list, so that a broken one in it is reported by its number.
        if any(map(is_message, node)) if isinstance(node, list) else is_message(node):
            yield Found(node, tuple(keys), tuple(parents))
        elif isinstance(node, dict | list):
            parents.append(node)
            for key, child in node.items() if isinstance(node, dict) else enumerate(node):
                if child and isinstance(child, dict | list):
                    keys.append(key)
                    yield from search(child)
                    keys.pop()
            parents.pop()

    return search(value)
