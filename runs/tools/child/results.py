"""Turns what a tool returned into bytes. It never fails: the tool's effect has happened."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import enum
import io
import json
import math
import os
import re
import uuid
from collections.abc import Collection, Mapping, Set
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from .wire import MAX_BODY_BYTES

TEXT = "text/plain"
JSON = "application/json"
BINARY = "application/octet-stream"


class Result(NamedTuple):
    content: bytes
    media_type: str
    full_size: int | None = None
    file_name: str | None = None


def encode(value: Any) -> Result:
    try:
        if isinstance(value, str):
            return from_text(value)
        if isinstance(value, (bytes, bytearray, memoryview)):
            return from_bytes(bytes(value), BINARY)
        if isinstance(value, Path):
            return from_path(value)
        if callable(getattr(value, "read", None)):
            return from_open_file(value)
        return from_json(value)
    except BaseException:
        return from_text(safe_repr(value))


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def media_type_in(header: str) -> str:
    """From what a server calls its content."""
    found = re.match(r"\s*([\w.+-]{1,30}/[\w.+-]{1,69})\s*(;|$)", header.lower(), re.ASCII)
    return BINARY if not found else JSON if found[1].endswith("+json") else found[1]


def safe_repr(value: object) -> str:
    try:
        return repr(value)
    except BaseException:
        return f"<{type(value).__name__}>"


def from_text(text: str) -> Result:
    return from_bytes(utf8(text), TEXT)


def from_bytes(content: bytes, media_type: str) -> Result:
    if len(content) <= MAX_BODY_BYTES:
        return Result(content, media_type)
    if media_type == BINARY:
        return Result(content[:MAX_BODY_BYTES], BINARY, len(content))
    end = MAX_BODY_BYTES
    while content[end] & 0xC0 == 0x80:  # inside a character
        end -= 1
    return Result(content[:end], TEXT, len(content))


def from_path(path: Path) -> Result:
    if not path.is_file():
        return from_text(f"{path} ({'not a file' if path.exists() else 'no such file'})")
    with path.open("rb") as file:
        content = file.read(min(path.stat().st_size or MAX_BODY_BYTES, MAX_BODY_BYTES))
    size = path.stat().st_size
    return Result(content, BINARY, size if size > MAX_BODY_BYTES else None, path.name)


def from_open_file(file: Any) -> Result:
    name = getattr(file, "name", None)
    path = Path(name) if isinstance(name, (str, os.PathLike)) else None
    if path and (getattr(file, "closed", False) or not file.readable()):
        file.close()
        return from_path(path)
    with contextlib.suppress(OSError, AttributeError):
        file.seek(0)
    source = file.buffer if isinstance(file, io.TextIOWrapper) else file
    head, size = bytearray(), 0
    while chunk := source.read(2**20):
        data = utf8(chunk) if isinstance(chunk, str) else chunk
        head += data[: MAX_BODY_BYTES - len(head)]
        size += len(data)
    with contextlib.suppress(OSError, AttributeError):
        file.close()
    media_type = TEXT if isinstance(file, io.TextIOBase) else BINARY
    return Result(bytes(head), media_type, size if size > MAX_BODY_BYTES else None, path.name if path else None)


def from_json(value: Any) -> Result:
    options: dict[str, Any] = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
    try:
        text = json.dumps(value, default=simplified, **options)
    except (TypeError, ValueError):
        text = json.dumps(
            plain(value if isinstance(value, (dict, list, tuple, float)) else simplified(value)), **options
        )
    # A lone surrogate becomes its own JSON escape.
    return from_bytes(text.encode("utf-8", "backslashreplace"), JSON)


def simplified(value: Any) -> Any:
    """One step towards JSON for a value that `json` does not know."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (Decimal, PurePath, uuid.UUID, datetime.timedelta)):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Set):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if hasattr(value, "model_dump"):  # pydantic
        return value.model_dump()
    if hasattr(value, "to_dict"):  # pandas
        return value.to_dict()
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    if isinstance(value, Mapping) or hasattr(value, "keys"):  # database rows too
        return dict(value)
    if isinstance(value, Collection) and not isinstance(value, (bytes, bytearray)):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


def plain(value: Any) -> Any:
    """The slow way, for values with NaN, keys that are not strings, or parts that have only a repr."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        mapping = {key_text(key): plain(item) for key, item in value.items()}
        if len(mapping) < len(value):
            raise ValueError("two keys read the same")
        return mapping
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    try:
        simpler = simplified(value)
    except TypeError:
        return safe_repr(value)
    return plain(simpler)


def key_text(key: Any) -> str:
    simple = plain(key)
    return simple if isinstance(simple, str) else json.dumps(simple)
