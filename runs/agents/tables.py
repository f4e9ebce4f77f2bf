"""Reading one table of `agent.toml` by its keys, and saying where a stray key belongs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runs.agents import values
from runs.agents.document import Document, KeyPath
from runs.agents.wording import did_you_mean, shown

Keys = Mapping[str, values.Reader]
# What a model may be given as a name.
NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(frozen=True)
class Tables:
    document: Document
    top_level: Keys
    by_heading: Mapping[str, Keys]
    # A value to show for each key that is required somewhere.
    examples: Mapping[str, str]

    def read(self, path: KeyPath, readers: Keys) -> dict[str, Any]:
        written = self.document.values
        for key in path:
            written = written.get(key, {})
        if not isinstance(written, dict):
            section, name = ".".join(path[:-1]), path[-1]
            hint = self._misplaced(name, path[:-1]) if len(path) == 2 else ""
            hint = hint or f" Give each its own heading, as in [{section}.{name}]."
            raise self.document.fault(path, f"{shown(name)} in [{section}] must be a table.{hint}")
        read = {}
        for key, value in written.items():
            if key not in readers:
                hint = self._misplaced(key, path) or did_you_mean(key, readers)
                hint = hint or f" The keys here are {', '.join(readers)}."
                raise self.document.fault((*path, key), f"unknown key {shown(key)}{_within(path)}.{hint}")
            try:
                read[key] = readers[key](value)
            except ValueError as error:
                raise self.document.fault((*path, key), f"'{key}'{_within(path)} {error}") from None
        return read

    def read_named(self, path: KeyPath, readers: Keys, *required: str) -> dict[str, Any]:
        """A table whose name the model will use."""
        keys = self.read(path, readers)
        if not NAME.fullmatch(path[-1]):
            cause = f"the name {shown(path[-1])} must be 1 to 64 ASCII letters, digits, _ or -."
            raise self.document.fault(path, cause)
        self.require(path, keys, *required)
        return keys

    def require(self, path: KeyPath, read: dict[str, Any], *keys: str) -> None:
        for key in keys:
            if key not in read:
                cause = f"'{key}' is missing{_within(path)}. Add a line like {key} = {self.examples[key]}."
                raise self.document.fault(path, cause)

    def require_known(self, path: KeyPath, names: Any, known: Mapping[str, Any], noun: str) -> None:
        for name in names:
            if name not in known:
                cause = f"'{path[-1]}'{_within(path[:-1])} names {shown(name)}, which is not one of the agent's {noun}."
                raise self.document.fault(path, cause + did_you_mean(name, known))

    def _misplaced(self, key: str, path: KeyPath) -> str:
        if path and key in self.top_level:
            return " It is a top-level key: move it above the first [table] heading."
        return next((f" It belongs under {heading}." for heading, keys in self.by_heading.items() if key in keys), "")


def _within(path: KeyPath) -> str:
    return f" in [{'.'.join(path)}]" if path else ""
