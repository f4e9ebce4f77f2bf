"""A window on JSON as a tree. Numbers and repeated keys stay as written."""

import re
from dataclasses import dataclass, field

from compaction.messages import character_start
from evidence.reading import Original
from runs.views.viewer import json_places
from runs.views.viewer.json_places import INSIDE_STRING, LONG_MEMBER, REST_OF_STRING, Place
from runs.views.viewer.marking import Text, Unfit

WINDOW_NODES = 250
# Of the key of an object or array that began before the window.
_KEY_BYTES = 200
_TOKEN = re.compile(rb'"(%b)("?)|[\[\]{},]|[^\s"\[\]{},:]++' % INSIDE_STRING, re.DOTALL)
_CUT_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*+((?:\\u[dD][89abAB]..)?(?:\\(?:u.{0,3})?)?)\Z")


@dataclass(slots=True)
class Node:
    start: int
    end: int
    index: int
    key: Text | None
    # An object or an array has a bracket and children; anything else has a value.
    bracket: bytes = b""
    children: list["Node"] = field(default_factory=list)
    value: Text | None = None
    # Whether it begins before the window, and whether it goes on after it.
    began: bool = False
    goes_on: bool = False
    # For an object or array: where its bracket is.
    opens: int = 0


@dataclass(frozen=True)
class Tree:
    root: Node
    start: int
    end: int


def tree_window(original: Original, start: int, size: int, end: int | None = None) -> Tree:
    place = json_places.place_at(original, start)
    stop = min(place.offset + size, original.size if end is None else end)
    content = original.read(place.offset, stop + 1)
    content = content[: character_start(content, max(stop - place.offset, 0))]
    builder = _Builder(original, place)
    reached = builder.read(content, is_last=stop in (original.size, end))
    if reached <= start < original.size:
        raise Unfit("a key or a number here is too long")
    for node in builder.open:
        node.end, node.goes_on = reached, True
    return Tree(builder.open[0], place.offset if place.offset > place.levels[0].start else 0, reached)


class _Builder:
    def __init__(self, original: Original, place: Place) -> None:
        self._place = place
        self._levels = place.open_levels()
        self.open = [Node(0, 0, 0, None)]
        self._key: Text | None = None
        for outer, level in zip(self._levels, self._levels[1:], strict=False):
            self._key = _key_of(original, outer)
            node = self._add(level.start, level.start + 1, outer.index)
            node.bracket, node.opens, node.began = level.bracket, level.start, place.offset > level.start + 1
            self.open.append(node)
        self._key = _key_of(original, self._levels[-1])

    def read(self, content: bytes, is_last: bool) -> int:
        """Returns the offset at which the next window starts."""
        base, at, levels, nodes = self._place.offset, 0, self._levels, 0
        if self._place.in_string:
            rest = REST_OF_STRING.match(content)
            assert rest is not None
            node = self._string(content[: rest.start(1)], base, bool(rest[1]), is_last)
            node.began, at = True, rest.end()
            if node.goes_on:
                return base + len(content) if is_last else node.end
        for token in _TOKEN.finditer(content, at):
            level, start, end = levels[-1], base + token.start(), base + token.end()
            is_cut = not is_last and (token[2] == b"" or token.end() == len(content))
            if token[0] == b",":
                self._drop_key()
                json_places.next_member(level, end)
                if nodes >= WINDOW_NODES:
                    return end
            elif token[0] in (b"[", b"{"):
                node = self._add(start, end, level.index)
                node.bracket, node.opens, nodes = token[0], start, nodes + 1
                json_places.enter(levels, token[0], start)
                self.open.append(node)
            elif token[0] in (b"]", b"}") and level.bracket:
                self._drop_key()
                levels.pop()
                self.open.pop().end = end
                if len(levels) == 1:
                    json_places.next_member(levels[0], end)
                    if nodes >= WINDOW_NODES:
                        return end
            elif is_cut and (token[1] is None or end - level.member < 2 * LONG_MEMBER):
                return max(level.member, base) if self._key else start
            elif token[1] is None:
                self._add(start, end, level.index).value = Text(token[0], start)
                nodes += 1
            elif level.bracket == b"{" and level.key is None and token[2]:
                level.key, self._key = (start, end), Text(token[1], start + 1, "json")
            else:
                node, nodes = self._string(token[1], start + 1, bool(token[2]), is_last), nodes + 1
                if node.goes_on:
                    return base + len(content) if is_last else node.end
        if self._key and not is_last:
            return max(levels[-1].member, base)
        self._drop_key()
        return base + len(content)

    def _add(self, start: int, end: int, index: int) -> Node:
        node = Node(self._key.at - 1 if self._key else start, end, index, self._key)
        self.open[-1].children.append(node)
        self._key = None
        return node

    def _string(self, content: bytes, at: int, closed: bool, is_last: bool) -> Node:
        if not closed and not is_last and (cut := _CUT_ESCAPE.search(content, max(len(content) - 64, 0))):
            content = content[: cut.start(1)]
        node = self._add(at - 1, at + len(content) + closed, self._levels[-1].index)
        node.value, node.goes_on = Text(content, at, "json"), not closed
        return node

    def _drop_key(self) -> None:
        """A key with no value is still shown."""
        if key := self._key:
            self._add(key.at, key.end + 1, self._levels[-1].index).value = Text(b"", key.end + 1)


def _key_of(original: Original, level: json_places.Level) -> Text | None:
    if level.key is None:
        return None
    start, end = level.key[0] + 1, level.key[1] - 1
    return Text(original.read(start, min(end, start + _KEY_BYTES)), start, "json")
