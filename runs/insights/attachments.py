"""What a tool attached, arranged for reading."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from runs.tools.child.wire import MAX_ATTACHMENT_BYTES
from runs.views.excerpts import Shelf, one_line, visible

MAX_FIELDS = 100
MAX_FILES = 50
# For all of its files together.
MAX_DIFF_LINES = 400
_LINE_CHARACTERS = 400
_MAX_DEPTH = 8
_LOOKS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class Field:
    name: str
    # As JSON; None where that side has no such field.
    before: str | None
    after: str | None
    changed: bool


@dataclass(frozen=True)
class File:
    path: str
    change: str = ""
    note: str = ""
    # Each with its look: added, removed, hunk or none.
    lines: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Attached:
    ref: str
    # Why it cannot be shown, if it cannot.
    loss: str = ""
    # All of it, as the tool gave it.
    content: bytes = b""
    # Those that changed come first.
    fields: list[Field] = field(default_factory=list)
    # With one side only, nothing can be said to have changed.
    compared: bool = False
    revision: str = ""
    files: list[File] = field(default_factory=list)
    others: list[tuple[str, str]] = field(default_factory=list)
    cut: bool = False

    @property
    def gist(self) -> str:
        changes = [f"{it.name}: {it.before or 'none'} → {it.after or 'none'}" for it in self.fields if it.changed]
        return one_line("; ".join([*changes, *(f"{file.path} {file.change}".strip() for file in self.files)]), 300)


def _read(shelf: Shelf, ref: str) -> tuple[bytes, dict[str, Any], str]:
    """Its bytes and its values, or else why there are none."""
    # Masking a secret can lengthen it.
    content, loss = shelf.read(ref, 0, 2 * MAX_ATTACHMENT_BYTES)
    try:
        values = json.loads(content)
    except (ValueError, RecursionError):
        values = None
    return (content, values, "") if isinstance(values, dict) else (b"", {}, loss or "unreadable")


def attached(shelf: Shelf, ref: str) -> Attached:
    content, values, loss = _read(shelf, ref)
    compared = "before" in values and "after" in values
    before, after = (dict(_leaves(values.pop(side), ())) if side in values else {} for side in ("before", "after"))
    changed = {path for path in before | after if compared and before.get(path) != after.get(path)}
    paths = sorted(before | after, key=lambda path: path not in changed)
    fields = [
        Field(
            one_line(".".join(path), 120) or "value", _short(before.get(path)), _short(after.get(path)), path in changed
        )
        for path in paths[:MAX_FIELDS]
    ]
    listed = values.pop("files") if isinstance(values.get("files"), list) else []
    files, room = [], MAX_DIFF_LINES
    for file in map(_file, listed[:MAX_FILES]):
        files.append(replace(file, lines=file.lines[: max(room, 0)]))
        room -= len(file.lines)
    revision = _words(values.pop("revision", None))
    others = [(one_line(name, 80), _words(value)) for name, value in list(values.items())[:MAX_FIELDS]]
    cut = max(len(paths), len(values)) > MAX_FIELDS or len(listed) > MAX_FILES or room < 0
    return Attached(ref, loss, content, fields, compared, revision, files, others, cut)


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and value and len(path) < _MAX_DEPTH:
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    # A side that is null is a thing that did not exist.
    elif path or value is not None:
        yield path, json.dumps(value, ensure_ascii=False, sort_keys=True)


def _short(text: str | None) -> str | None:
    return None if text is None else one_line(text, _LINE_CHARACTERS)


def _words(value: Any) -> str:
    if value is None:
        return ""
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), _LINE_CHARACTERS)


def _file(given: Any) -> File:
    if not (isinstance(given, dict) and "path" in given):
        return File(_words(given))
    diff = given["diff"].removesuffix("\n") if isinstance(given.get("diff"), str) else ""
    lines = [line.removesuffix("\r") for line in diff.split("\n")[: MAX_DIFF_LINES + 1]] if diff else []
    shown = tuple(
        (_LOOKS.get(line[:1], ""), visible(line[:_LINE_CHARACTERS]) + "…" * (len(line) > _LINE_CHARACTERS))
        for line in lines
    )
    return File(_words(given["path"]), _words(given.get("change")), _words(given.get("note")), shown)
