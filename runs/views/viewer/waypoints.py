"""What a byte of JSON or CSV means depends on all before it. A process reads that once and remembers its way."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from evidence.reading import Original

# The most that is read again for a window, which takes about a millisecond.
STRIDE = 32 * 1024
_AHEAD = 16 * STRIDE
# Waypoints hold offsets and counts, never text, so erasure need not reach them.
_REMEMBERED_BLOBS = 32


class Waypoint(Protocol):
    @property
    def offset(self) -> int: ...


Place = TypeVar("Place", bound=Waypoint)


@lru_cache(_REMEMBERED_BLOBS)
def _known(digest: bytes, syntax: str) -> dict[int, Any]:
    return {}


def reach(original: Original, syntax: str, first: Place, advance: Callable[[Place, bytes], Place], to: int) -> Place:
    """`advance` gets a place and the bytes that follow it, and goes as far into them as it can."""
    assert original.evidence.blob is not None
    last = to // STRIDE
    known = _known(bytes(original.evidence.blob.digest), syntax) if last else {}
    done = min(len(known), last)
    place: Place = known[done] if done else first
    base, content = 0, b""
    for number in range(done + 1, last + 2):
        end = min(number * STRIDE, to)
        if end > base + len(content):
            base, content = place.offset, original.read(place.offset, min(end + _AHEAD, to))
        place = advance(place, content[place.offset - base : max(end - base, 0)])
        if number <= last:
            known[number] = place
    return place
