"""Reading one of our own JSON documents after an erasure has blacked out a number or a name in it."""

import json
import re
from typing import Any

import msgspec

from compaction.messages import MASK, Decoded, Reader, read_json

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s"\[\]{},:]++', re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


def read_remains(ref: str, read: Reader, kind: type[Decoded]) -> Decoded | None:
    """A spoilt value costs only the innermost item of a list that holds it, such as one figure of a finding."""
    if (whole := read_json(ref, read, kind)) is not None or (content := read(ref)) is None:
        return whole
    try:
        rest = json.loads(_TOKEN.sub(_quoted_if_masked, content.decode()))
    except ValueError:
        return None
    while True:
        try:
            return msgspec.convert(rest, kind)
        except msgspec.ValidationError as error:
            if not _drop_item(rest, str(error).partition(" - at `$")[2]):
                return None


def _quoted_if_masked(token: re.Match[str]) -> str:
    return f'"{token[0]}"' if MASK in token[0] and not token[0].startswith('"') else token[0]


def _drop_item(value: Any, path: str) -> bool:
    innermost = None
    for name, index in _STEP.findall(path.partition("[...]")[0]):
        if index:
            innermost = value, int(index)
        value = value[int(index) if index else name]
    if innermost:
        del innermost[0][innermost[1]]
    return innermost is not None
