"""Bytes as inert HTML that still says where each character lies, so that a selection can become a byte range.

An element with `data-at` starts at that offset. Its text is the original's UTF-8, but for each `<u data-n>`, which
stands for that many bytes: an escape, a control character, a byte that is no text. static/evidence.js reads this.
"""

import json
import re
from dataclasses import dataclass
from html import escape
from typing import Literal

from django.utils.safestring import SafeString

from compaction.messages import character_start
from runs.views.excerpts import UNSEEN, visible

Range = tuple[int, int]
Quoting = Literal["", "json", "csv"]

BOM = b"\xef\xbb\xbf"
# Half of what a page may weigh.
ROOM = 100_000

# A browser would turn CRLF into one character.
_ALWAYS = rf"\x1b\[[0-9;?]{{0,30}}[A-Za-z]|\r\n|{UNSEEN.pattern}"
_JSON_ESCAPE = r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\r\\n|\\["\\/bfnrt]'
_STANDS_IN = {
    "": re.compile(f"({_ALWAYS})"),
    "json": re.compile(f"({_JSON_ESCAPE}|{_ALWAYS})"),
    "csv": re.compile(f'(""|{_ALWAYS})'),
}


class Unfit(Exception):
    """This part of the evidence cannot be shown in this view. The message says why."""


@dataclass(frozen=True, slots=True)
class Text:
    """Some of the original's bytes, without the quotes around them."""

    content: bytes
    at: int
    quoting: Quoting = ""

    @property
    def end(self) -> int:
        return self.at + len(self.content)

    def plain(self) -> str:
        pieces = self._pieces()
        return "".join(_meaning(piece)[0] if odd % 2 else piece for odd, piece in enumerate(pieces))

    def html(self, marked: Range | None) -> SafeString:
        pieces = self._pieces()
        if marked is None or not touches(marked, self.at, self.end):
            return SafeString("".join(_stand_in(p) if odd % 2 else escape(p, False) for odd, p in enumerate(pieces)))
        before, inside, after = list[str](), list[str](), list[str]()
        at = self.at
        for odd, piece in enumerate(pieces):
            raw = piece.encode(errors="surrogateescape")
            if odd % 2:
                side = inside if touches(marked, at, at + len(raw)) else before if at < marked[0] else after
                side.append(_stand_in(piece))
            else:
                low, high = whole_characters(raw, marked[0] - at, marked[1] - at)
                before.append(escape(raw[:low].decode(), False))
                inside.append(escape(raw[low:high].decode(), False))
                after.append(escape(raw[high:].decode(), False))
            at += len(raw)
        return SafeString("".join([*before, "<mark>", *inside, "</mark>", *after]))

    def around(self, marked: Range, margin: int, most: int) -> "Text":
        """At most so many bytes, with the marked ones and a margin if it has any."""
        if len(self.content) <= 2 * margin:
            return self
        low, high = (edge - self.at for edge in marked) if touches(marked, self.at, self.end) else (0, margin)
        low = max(low - margin, 0)
        low, high = whole_characters(self.content, low, min(high + margin, low + most))
        # Widened so as to split no escape, after which the rest would be misread.
        at = 0
        for odd, piece in enumerate(self._pieces()):
            end = at + len(piece.encode(errors="surrogateescape"))
            if odd % 2:
                low, high = at if at < low < end else low, end if at < high < end else high
            at = end
        return Text(self.content[low:high], self.at + low, self.quoting)

    def _pieces(self) -> list[str]:
        """Text as it is and what needs a stand-in, in turns."""
        return _STANDS_IN[self.quoting].split(self.content.decode(errors="surrogateescape"))


def touches(marked: Range | None, start: int, end: int) -> bool:
    return marked is not None and max(marked[0], start) < min(marked[1], end)


def whole_characters(content: bytes, low: int, high: int) -> Range:
    """Within the content, and widened so as to cut no character."""
    low, high = character_start(content, max(low, 0)), min(max(high, 0), len(content))
    while high < len(content) and character_start(content, high) != high:
        high += 1
    return low, high


def _meaning(piece: str) -> tuple[str, bool]:
    """What to show, and whether that is a picture of something unseen."""
    meant = json.loads(f'"{piece}"') if piece[0] == "\\" else '"' if piece == '""' else piece
    shown = visible(meant)
    return shown.replace("\r\n", "\n"), shown != meant


def _stand_in(piece: str) -> str:
    shown, pictured = _meaning(piece)
    size = len(piece.encode(errors="surrogateescape"))
    return f"<u data-n={size}{' class=unseen' if pictured else ''}>{escape(shown, False)}</u>"
