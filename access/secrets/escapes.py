"""Text as a reader of JSON sees it. In `a\\n321`, the bytes have a letter before the number, and not a line break."""

import re
from bisect import bisect_right
from functools import cached_property

# Any number of backslashes, for JSON inside JSON.
_ESCAPE = re.compile(rb'(?<!\\)\\++(?:([nrt"/])|u([0-9A-Fa-f]{4}))')
_MEANINGS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class Unescaped:
    def __init__(self, raw: bytes) -> None:
        self._raw, self.content = raw, _ESCAPE.sub(_meaning, raw)

    def raw_offset(self, offset: int) -> int:
        ours, theirs = self._ends
        at = bisect_right(ours, offset) - 1
        return theirs[at] + offset - ours[at]

    @cached_property
    def _ends(self) -> tuple[list[int], list[int]]:
        """Of each escape, here and in the raw bytes."""
        ours, theirs = [0], [0]
        for escape in _ESCAPE.finditer(self._raw):
            ours.append(ours[-1] + escape.start() - theirs[-1] + len(_meaning(escape)))
            theirs.append(escape.end())
        return ours, theirs


def _meaning(escape: re.Match[bytes]) -> bytes:
    return _MEANINGS.get(escape[1], escape[1]) or chr(int(escape[2], 16)).encode(errors="replace")
