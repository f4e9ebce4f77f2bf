"""JSON with exact numbers, and the plain part of JSONPath: `$.rows[0].id`, `rows[*].id`, `["odd key"]`, `[2:5]`.

Filters and recursive descent are left out on purpose: a model writes these paths, and they run in the worker.
"""

import re
from decimal import Decimal
from typing import Any

import msgspec

# Parsed JSON takes many times its size in memory.
MAX_JSON_BYTES = 20_000_000
_STEP = re.compile(
    r"""\.?(?P<name>[^.\[\]]+)|\.?\[(?:(?P<index>-?\d{1,9})|(?P<slice>-?\d{0,9}:-?\d{0,9})|\*|(?P<quoted>"[^"]*"|'[^']*'))\]"""
)
_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode

Step = str | int | slice


def parse_json(content: bytes) -> Any:
    """Raises ValueError, saying why."""
    if len(content) > MAX_JSON_BYTES:
        raise ValueError(f"it is over {MAX_JSON_BYTES:,} bytes")
    try:
        return _decode(content.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError):
        raise ValueError("it is not JSON") from None


def json_text(value: Any) -> str:
    return _encode(value).decode()


def parse_path(path: str) -> list[Step]:
    """Raises ValueError, saying where."""
    text = path.strip().removeprefix("$")
    steps: list[Step] = []
    position = 0
    while position < len(text):
        if not (match := _STEP.match(text, position)):
            raise ValueError(
                f"the path cannot be read from {text[position : position + 20]!r} on; write it like rows[0].id"
            )
        position = match.end()
        if match["index"]:
            steps.append(int(match["index"]))
        elif match["slice"]:
            steps.append(slice(*(int(bound) if bound else None for bound in match["slice"].split(":"))))
        elif match["quoted"]:
            steps.append(match["quoted"][1:-1])
        else:
            steps.append(slice(None) if match["name"] in (None, "*") else match["name"])
    return steps


def select(value: Any, path: str) -> Any:
    """The value there, or a list of them if the path has `*` or a slice. Raises LookupError if there is none."""
    steps = parse_path(path)
    found = [value]
    for step in steps:
        found = [child for parent in found for child in _children(parent, step)]
    if any(isinstance(step, slice) for step in steps):
        return found
    return found[0]


def _children(parent: Any, step: Step) -> list[Any]:
    if isinstance(step, slice):
        return (
            list(parent.values())[step]
            if isinstance(parent, dict)
            else parent[step]
            if isinstance(parent, list)
            else []
        )
    if isinstance(parent, dict):
        return [parent[str(step)]] if str(step) in parent else []
    return (
        [parent[step]]
        if isinstance(parent, list) and isinstance(step, int) and -len(parent) <= step < len(parent)
        else []
    )
