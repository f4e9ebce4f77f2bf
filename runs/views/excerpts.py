"""Bounded pieces of evidence as text to read. Every byte shows as something, and none acts on the display."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from access.models import Workspace
from compaction.messages import character_start
from evidence.reading import Damaged, originals

Loss = Literal["", "erased", "withheld", "damaged"]

# Controls but tab and line ends; invisible and direction marks; bytes that are not UTF-8.
UNSEEN = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]|\r(?!\n)"
)
_CONTROL_PICTURES = 0x2400
_ESCAPED_BYTES = range(0xDC80, 0xDD00)
# Half of a pair is no UTF-8, but only text holds one.
_LONE_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
# Even a short text may hold this many and still be text.
_STRAY_BYTES = 3


def visible(content: bytes | str) -> str:
    text = content.decode(errors="surrogateescape") if isinstance(content, bytes) else content
    return UNSEEN.sub(_picture, text)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(_CONTROL_PICTURES + code)
    return f"\\x{code & 0xFF:02x}" if code in _ESCAPED_BYTES else f"<U+{code:04X}>"


def weight(text: str) -> int:
    """The most bytes that it takes in a page, where some characters are spelt out."""
    return len(text.encode()) + 5 * sum(map(text.count, "<>&\"'"))


def fitting(content: bytes, room: int) -> int:
    """How many leading bytes can be shown within this weight."""
    size = character_start(content, max(room, 0))
    while size and (used := weight(visible(content[:size]))) > room:
        size = character_start(content, int(size * min(room / used, 0.95)))
    return size


def one_line(content: bytes | str, room: int = 200) -> str:
    flat = b" ".join(_as_bytes(content[: room * 8]).split())
    size = fitting(flat, room)
    return visible(flat[:size]) + ("…" if size < len(flat) or len(content) > room * 8 else "")


def is_binary(head: bytes) -> bool:
    sample = _LONE_SURROGATE.sub(b"?", head[:1024]).decode(errors="replace")
    odd = sample.count("\0") + sample.count("\N{REPLACEMENT CHARACTER}")
    return odd > max(len(sample) // 10, min(len(sample) // 2, _STRAY_BYTES), 1)


def indented_json(content: bytes, room: int) -> bytes | None:
    """None unless it is a JSON object or list that fits once indented. Numbers and repeated keys stay as written."""
    if len(content) > room or content.lstrip()[:1] not in (b"{", b"["):
        return None
    try:
        indented = msgspec.json.format(content, indent=2)
    except (msgspec.DecodeError, RecursionError):
        return None
    return indented if len(indented) <= room and fitting(indented, room) == len(indented) else None


def _as_bytes(content: bytes | str) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="surrogatepass")


@dataclass(frozen=True)
class Excerpt:
    ref: str
    text: str
    # Of the whole, of which `text` may be only the start.
    size: int
    cut: bool = False
    loss: Loss = ""
    binary: bool = False

    @property
    def weight(self) -> int:
        return weight(self.text)


def excerpt_of(ref: str, content: bytes | str, room: int, size: int | None = None) -> Excerpt:
    content = _as_bytes(content)
    size = len(content) if size is None else size
    shown = fitting(content, room)
    return Excerpt(ref, visible(content[:shown]), size, cut=shown < size)


class Shelf:
    """The evidence that one page quotes, fetched in one query. What is lost is reported, never raised."""

    def __init__(self, workspace: Workspace, refs: Iterable[str | None]) -> None:
        self._originals = originals(workspace, filter(None, refs))

    def size(self, ref: str | None) -> int:
        return self._originals[ref].evidence.size if ref in self._originals else 0

    def read(self, ref: str | None, start: int, end: int) -> tuple[bytes, Loss]:
        if ref is None:
            return b"", ""
        if (original := self._originals.get(ref)) is None:
            return b"", "damaged"
        try:
            return original.read(start, end), original.evidence.loss
        except Damaged:
            return b"", "damaged"

    def line(self, ref: str | None, room: int = 200, end: int | None = None) -> str:
        most = room * 8 + 1
        head, loss = self.read(ref, 0, most if end is None else min(end, most))
        if loss or is_binary(head):
            return f"[{loss or 'binary'}]"
        return one_line(head, room)

    def excerpt(self, ref: str | None, room: int, *, indent: bool = False) -> Excerpt | None:
        if ref is None:
            return None
        # A few bytes more, so that the cut can tell where a character ends.
        head, loss = self.read(ref, 0, room + 4)
        size = self.size(ref)
        if loss or is_binary(head):
            return Excerpt(ref, "", size, loss=loss, binary=not loss)
        if indent and len(head) == size and (indented := indented_json(head, room)):
            return Excerpt(ref, visible(indented), size)
        return excerpt_of(ref, head, room, size)
