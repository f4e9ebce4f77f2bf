"""A TOML file that can say on which line a key stands."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from access.errors import BadInput
from runs.agents.wording import fault_at

KeyPath = tuple[str, ...]

CURLY_QUOTES = "“”„‘’‚«»"
MAY_END_A_VALUE = re.compile(r"\"\"\"|'''|[\]}]")


class Document:
    def __init__(self, file: Path, text: str) -> None:
        self.file = file
        self._lines = text.split("\n")
        try:
            self.values = tomllib.loads(text, parse_float=Decimal)
        except tomllib.TOMLDecodeError as error:
            raise self._syntax_fault(str(error)) from None
        except (RecursionError, ValueError, ArithmeticError):
            raise fault_at(file, None, "a value is too large or too deeply nested to read.") from None

    def fault(self, path: KeyPath, cause: str) -> BadInput:
        """An error at the line of a key, or of the nearest table around it."""
        lines: dict[KeyPath, int] = {}
        table: KeyPath = ()
        for number, values in self._statements():
            paths = list(key_paths(values or {}))
            if self._lines[number - 1].lstrip().startswith("["):
                table = paths[-1]
            else:
                paths = [(*table, *keys) for keys in paths]
            for keys in paths:
                lines.setdefault(keys, number)
        while path and path not in lines:
            path = path[:-1]
        return fault_at(self.file, lines.get(path), cause)

    def _statements(self) -> Iterator[tuple[int, dict[str, Any] | None]]:
        """Each statement with its first line; None for one that never ends. tomllib keeps no positions."""
        start = 0
        for end, line in enumerate(self._lines):
            if end == start or MAY_END_A_VALUE.search(line):
                try:
                    yield start + 1, tomllib.loads("\n".join(self._lines[start : end + 1]))
                except tomllib.TOMLDecodeError:
                    continue
                start = end + 1
        if start < len(self._lines):
            yield start + 1, None

    def _syntax_fault(self, message: str) -> BadInput:
        cause, _, place = message.rpartition(" (at ")
        if position := re.match(r"line (\d+), column (\d+)", place):
            number, column = int(position[1]), int(position[2])
        else:
            unfinished = (number for number, values in self._statements() if values is None)
            number, column = next(unfinished, len(self._lines)), 1
        line = self._lines[number - 1]
        return fault_at(self.file, number, f"not valid TOML: {cause}.{syntax_hint(cause, line, column)}")


def key_paths(values: dict[str, Any]) -> Iterator[KeyPath]:
    for key, value in values.items():
        yield (key,)
        if isinstance(value, dict):
            yield from ((key, *rest) for rest in key_paths(value))


def syntax_hint(cause: str, line: str, column: int) -> str:
    character = line[column - 1 : column]
    if cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        return " The same name is set earlier in the file."
    if line.startswith("```"):
        return " Remove the Markdown fence (```) around the text."
    if any(quote in line for quote in CURLY_QUOTES):
        return ' Use straight quotes (") around text, not curly ones.'
    if not character.isascii():
        return f" Column {column} holds {unicodedata.name(character, 'an unusual character')}; retype it."
    if "\\" in line:
        return " Inside double quotes, write / or \\\\ for a backslash."
    if re.search(r"=\s*(True|False|TRUE|FALSE|yes|no)\s*(#|$)", line):
        return " Write true or false, in lower case."
    if re.search(r"=\s*\$?\d[\d,. ]*(,\d|[A-Za-z$]| \d)|=\s*\$", line):
        return " Write a number plainly, as in 64000 or 2.50."
    if re.match(r"\s*[\w-]+\s*:", line):
        return " Write key = value, not key: value."
    if cause == "Invalid value":
        return ' Text needs quotes, as in key = "value".'
    if cause.startswith(("Illegal character '\\n'", "Unterminated")):
        return " A closing quote is missing."
    return ""
