"""Where in a JSON document a byte lies. Parsers give no offsets, and refuse the cut documents that tools return."""

import re
from dataclasses import dataclass, replace

from evidence.reading import Original
from runs.views.viewer.marking import BOM, Range, Unfit
from runs.views.viewer.waypoints import reach

MAX_DEPTH = 40
# A window starts at the beginning of a member, unless that is further back than this.
LONG_MEMBER = 1000

INSIDE_STRING = rb'(?:[^"\\]++|\\.)*+'
STRING = rb'"%b"' % INSIDE_STRING
FLAT = rb'(?:[^"\[\]{}]++|%b)*+' % STRING


def _container(depth: int) -> bytes:
    inner = b"|" + _container(depth - 1) if depth else b""
    return rb'[\[{](?:[^"\[\]{}]++|%b%b)*+[\]}]' % (STRING, inner)


# One that is whole and shallow is passed in a single match.
CONTAINER = _container(3)
_STEP = re.compile(rb'(%b)|"%b("?)|[\[\]{},]' % (CONTAINER, INSIDE_STRING), re.DOTALL)
REST_OF_STRING = re.compile(rb'%b("?)' % INSIDE_STRING, re.DOTALL)


@dataclass(slots=True)
class Level:
    """An open object or array, or the document itself, which may hold many values as JSON Lines does."""

    bracket: bytes
    start: int
    # Of the member that is being read: where it starts, its position, and its key with the quotes.
    member: int
    index: int = 0
    key: Range | None = None


@dataclass(frozen=True)
class Place:
    offset: int
    levels: tuple[Level, ...]
    in_string: bool = False

    def open_levels(self) -> list[Level]:
        """Copies, as places are shared between requests."""
        return [replace(level) for level in self.levels]


def place_at(original: Original, offset: int) -> Place:
    """The start of the member that holds this byte, or in a long one the byte itself."""
    start = len(BOM) if original.read(0, len(BOM)) == BOM else 0
    place = reach(original, "json", Place(start, (Level(b"", start, start),)), _advance, offset)
    *outer, inner = place.levels
    if place.offset - inner.member < LONG_MEMBER:
        return Place(inner.member, (*outer, replace(inner, key=None)))
    return place


def enter(levels: list[Level], bracket: bytes, at: int) -> None:
    if len(levels) > MAX_DEPTH:
        raise Unfit(f"it is nested more than {MAX_DEPTH} deep")
    levels.append(Level(bracket, at, at + 1))


def next_member(level: Level, at: int) -> None:
    level.member, level.index, level.key = at, level.index + 1, None


def _advance(place: Place, content: bytes) -> Place:
    levels, base, at = place.open_levels(), place.offset, 0
    level = levels[-1]
    if place.in_string:
        rest = REST_OF_STRING.match(content)
        assert rest is not None
        at = rest.end()
        if level.key and level.key[1] == base:
            level.key = level.key[0], base + at
        if not rest[1]:
            return Place(base + at, tuple(levels), True)
    for step in _STEP.finditer(content, at):
        if step.lastindex == 2:
            if level.bracket == b"{" and level.key is None:
                level.key = base + step.start(), base + step.end()
            if not step[2]:
                return Place(base + step.end(), tuple(levels), True)
        elif step.lastindex == 1:
            if not level.bracket:
                next_member(level, base + step.end())
        elif step[0] == b",":
            next_member(level, base + step.end())
        elif step[0] in b"[{":
            enter(levels, step[0], base + step.start())
            level = levels[-1]
        elif level.bracket:
            levels.pop()
            if not (level := levels[-1]).bracket:
                next_member(level, base + step.end())
    return Place(base + len(content), tuple(levels))
