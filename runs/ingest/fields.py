"""Typed access to parsed JSON, with errors that name the place."""

import json
import re
from dataclasses import dataclass
from typing import Any

from access.errors import BadInput
from runs.ingest.limits import check_count

KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
MAX_MODEL_NAME = 200
NUMERAL = re.compile(r"[0-9]{1,15}(\.[0-9]{1,20})?")


class UnknownFormat(BadInput):
    """The file may be sound, but in a format that we do not read. The message goes on to list those that we do."""


@dataclass(frozen=True)
class Fields:
    """One JSON object and where it is. A missing field and a null one read alike."""

    values: dict[str, Any]
    place: str
    path: str = ""

    @classmethod
    def of(cls, value: object, place: str, path: str = "") -> "Fields":
        if not isinstance(value, dict):
            raise _wrong_kind(f"{place}, field {path}" if path else place, "an object", value)
        return cls(value, place, path)

    def get(self, key: str) -> Any:
        return self.values.get(key)

    def at(self, key: str) -> str:
        return f"{self.place}, field {self._path_to(key)}"

    def wrong_kind(self, key: str, expected: str) -> BadInput:
        return _wrong_kind(self.at(key), expected, self.get(key))

    def text(self, key: str) -> str:
        value = self.get(key)
        if not isinstance(value, str | None):
            raise self.wrong_kind(key, "text")
        return value or ""

    def identifier(self, key: str) -> str:
        return str(self.get(key)) if type(self.get(key)) is int else self.text(key)

    def items(self, key: str) -> list[Any]:
        value = self.get(key)
        if not isinstance(value, list | None):
            raise self.wrong_kind(key, "a list")
        return value or []

    def child(self, key: str, value: object) -> "Fields":
        return Fields.of(value, self.place, self._path_to(key))

    def inner(self, key: str) -> "Fields":
        return self.child(key, {} if self.get(key) is None else self.get(key))

    def each(self, key: str) -> list["Fields"]:
        items = self.items(key)
        check_count(len(items), f"items in {key}")
        return [self.child(f"{key}[{index}]", item) for index, item in enumerate(items)]

    def _path_to(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key


def _wrong_kind(place: str, expected: str, found: object) -> BadInput:
    return BadInput(f"{place}: expected {expected}, found {KINDS.get(type(found), 'a number')}.")


def dig(value: Any, *path: str) -> Any:
    """For optional extras, whose shape is no reason to refuse a file."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_numbers(value: object) -> object:
    """Figures that went through a data frame or a database come back as 12.0 or as "12"."""
    if isinstance(value, dict):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, str) and NUMERAL.fullmatch(value):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def model_name(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= MAX_MODEL_NAME and value.isprintable() else None


def as_written(value: object) -> str:
    """Arguments or a result, which a file may hold as text or as JSON."""
    return value if isinstance(value, str) else as_json(value)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def quoted(text: str) -> str:
    """A value from the file, made short and safe to print."""
    return repr(text if len(text) <= 40 else text[:40] + "…")
