"""A stored reply, read from no more than its first bytes."""

import re

import msgspec

from compaction.wire import Reply
from runs.views.excerpts import Shelf

# Enough for a whole reply at the usual output limits, and two frames of the store.
WHOLE_REPLY_BYTES = 256 * 1024
_STRING = rb'"((?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+)'
_OPENING = re.compile(rb'\{"role":"assistant","content":' + _STRING + rb'(?:","reasoning_content":' + _STRING + rb")?")


def reply_within(shelf: Shelf, ref: str | None, most: int = WHOLE_REPLY_BYTES) -> tuple[Reply, bool]:
    """The reply, and whether it is whole. Of a longer one, the start of its text and reasoning."""
    head, loss = shelf.read(ref, 0, most)
    if loss:
        return Reply(f"[{loss}]", ""), True
    try:
        return msgspec.json.decode(head, type=Reply), True
    except (msgspec.DecodeError, UnicodeDecodeError):
        found = _OPENING.match(head)
        content, reasoning = found.groups(b"") if found else (b"", b"")
        return Reply(_unquoted(content), _unquoted(reasoning)), False


def _unquoted(escaped: bytes) -> str:
    try:
        return msgspec.json.decode(f'"{escaped.decode(errors="ignore")}"', type=str)
    except msgspec.DecodeError:
        return ""
