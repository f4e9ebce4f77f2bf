"""Paths, symbols and ids: the words that an agent cannot guess, and must have seen to use."""

import json
import re
import string
from collections.abc import Iterator

from compaction.messages import Message, Reader, render
from compaction.wire import Call, shown_reply

_WORD_BYTES = (string.ascii_letters + string.digits + "_./@-").encode()
_OTHERS_AS_SPACES = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))
# Snake case, a path, a dotted or dashed name, camel case, letters with digits, or a long number.
_DISTINCTIVE = re.compile(
    r"\w_|_\w|\w\w[/.@][A-Za-z]|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]|^\d{5,}$|^\d{4}-\d\d", re.ASCII
)
_NOISE = re.compile(r"ev_|[\d.]+(?:Z|m?s)$|\d{4}-\d\d-\d\dT|\d+-\d+$", re.ASCII)
_LONGEST = 160


def identifiers(text: str) -> list[str]:
    """In order of first appearance."""
    words = dict.fromkeys(text.encode(errors="replace").translate(_OTHERS_AS_SPACES).decode().split())
    trimmed = dict.fromkeys([word.rstrip("./@-").lstrip("-") for word in words if len(word) >= 4])
    return [word for word in trimmed if 4 <= len(word) <= _LONGEST and _DISTINCTIVE.search(word)]


def worth_listing(name: str) -> bool:
    """Pieces of timestamps, ranges of bytes and our own references only look like names."""
    return not _NOISE.match(name)


def argument_text(call: Call) -> str:
    """A call's values with JSON's escapes undone, so that `\\nname` reads as `name`."""
    try:
        return "\n".join(_values(json.loads(call.function.arguments)))
    except (ValueError, RecursionError):
        return call.function.arguments


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield str(value)


def message_text(message: Message, read: Reader) -> str:
    """All the text that the model reads in it."""
    if message.kind != "reply":
        return render(message.parts, read)
    reply = shown_reply(message, read)
    return "\n".join([reply.reasoning_content, reply.content, *map(argument_text, reply.tool_calls)])
