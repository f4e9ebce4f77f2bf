"""The tools that reach what is not in the prompt. Their definitions are short, as every request carries them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from compaction.fitting import MAX_BYTES_A_TOKEN, fitting_head
from compaction.jsonpaths import MAX_JSON_BYTES, json_text, parse_json, select
from compaction.messages import as_text, character_start
from compaction.policy import TOPICS
from compaction.tokens import TokenCounter

_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0}
_LIST = {"type": "array", "items": _TEXT}
_HEADER_TOKENS = 50
_LEAD_IN_BYTES = 200
_SNIPPET_BYTES = 160
# A reply that searched holds the words only because it asked for them.
_REPLY_START, _OWN_SEARCH = b'{"role":"assistant"', b'"function":{"name":"search"'
MOST_HITS = 8
MOST_ENTRIES = 100


def _tool(name: str, description: str, required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": properties, "required": required},
    }


READING_TOOLS = (
    _tool(
        "read_evidence",
        "Read an ev_ reference from a byte offset, from the next match of find, by lines (10-40) or by JSON path.",
        ["ref"],
        ref=_TEXT,
        offset=_COUNT,
        find=_TEXT,
        lines=_TEXT,
        path=_TEXT,
    ),
    _tool(
        "search",
        "Find words in all of this run's results and replies, or in the notes of earlier runs.",
        ["query"],
        query=_TEXT,
        earlier_runs={"type": "boolean"},
        skip=_COUNT,
    ),
    _tool(
        "read_ledger",
        "List this run's past, newest first.",
        ["topic"],
        topic={"enum": ["steps", "summaries", *TOPICS]},
        skip=_COUNT,
    ),
)
LOOKUPS = {tool["name"] for tool in READING_TOOLS}
KEEPING_TOOLS = (
    _tool(
        "note",
        "Keep a constraint or a why_not in your context for good, or pin a ref (only its quoted text, if given).",
        ["kind"],
        kind={"enum": ["constraint", "why_not", "pin"]},
        text=_TEXT,
        ref=_TEXT,
    ),
    _tool(
        "milestone",
        "Record your progress. It stays in your context. allowed_next_actions names the only tools you may then use.",
        ["done", "remaining"],
        done=_LIST,
        remaining=_LIST,
        open_questions=_LIST,
        allowed_next_actions=_LIST,
    ),
)


class Unanswerable(Exception):
    """The message tells the model what to ask instead."""


class Source(Protocol):
    """The bytes behind a reference, which need not be in memory."""

    @property
    def size(self) -> int: ...

    def read(self, start: int = 0, end: int | None = None) -> bytes: ...

    def find(self, needle: bytes, start: int = 0) -> int | None:
        """Whatever the case of its ASCII letters."""

    def offset_of_line(self, line: int) -> int: ...


@dataclass(frozen=True)
class Bytes:
    content: bytes

    @property
    def size(self) -> int:
        return len(self.content)

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        return self.content[start:end]

    def find(self, needle: bytes, start: int = 0) -> int | None:
        found = self.content.lower().find(needle.lower(), start)
        return None if found < 0 else found

    def offset_of_line(self, line: int) -> int:
        pieces = self.content.split(b"\n", max(line - 1, 0))
        return self.size if len(pieces) < line else self.size - len(pieces[-1])


@dataclass(frozen=True)
class Pager:
    """A page always fits `allowance`, so it is never trimmed, and paging always makes progress."""

    allowance: int
    count: TokenCounter

    def read_evidence(self, ref: str, source: Source, arguments: dict[str, Any]) -> bytes:
        start, end = int(arguments.get("offset") or 0), source.size
        if path := arguments.get("path"):
            source = _at_path(ref, source, path)
            ref, end = f"{ref} at that path", source.size
        if start > source.size:
            raise Unanswerable(f"{ref} has only {source.size} bytes.")
        if lines := arguments.get("lines"):
            if not (wanted := re.fullmatch(r"\s*(\d{1,9})\s*(?:([-:,])\s*(\d{1,9})?)?\s*", lines)):
                raise Unanswerable('Give lines like "10-40".')
            start = max(start, source.offset_of_line(int(wanted[1])))
            if last := wanted[3] or (not wanted[2] and wanted[1]):
                end = source.offset_of_line(int(last) + 1)
            if start >= end:
                raise Unanswerable(f"{ref} has no such lines.")
        if find := arguments.get("find"):
            match = source.find(find.encode(errors="surrogatepass"), start)
            if match is None or match >= end:
                return f"[{ref}: no match from byte {start} on]".encode()
            start = max(_line_start(source, match, min(_LEAD_IN_BYTES, self.allowance // 2)), start)
        return self._page(ref, source, start, end)

    def _page(self, name: str, source: Source, start: int, end: int) -> bytes:
        room = max(self.allowance - _HEADER_TOKENS, 4)
        before = min(start, 3)
        window = source.read(start - before, min(start + room * MAX_BYTES_A_TOKEN + 4, end))
        aligned = character_start(window, before)
        start, window = start - before + aligned, window[aligned:]
        size = fitting_head(window, room, self.count) or min(len(window), 4)
        after = (
            f"next offset {start + size}"
            if start + size < end
            else "end"
            if end == source.size
            else "end of those lines"
        )
        return f"[{name} bytes {start}-{start + size} of {source.size}; {after}]\n".encode() + window[:size]

    def search(self, query: str, sources: Iterable[tuple[str, str, Source]], skip: int = 0) -> bytes:
        """`sources` are a label, a reference and its bytes, newest first. A hit holds every word of the query."""
        return self.listing("matches", islice(_hits(query, sources), skip, None), skip, MOST_HITS)

    def listing(self, topic: str, entries: Iterable[str], skip: int = 0, most: int = MOST_ENTRIES) -> bytes:
        """`entries` start after the skipped ones. Given one more than `most`, it can tell whether the list goes on."""
        lines: list[str] = []
        room, ending = max(self.allowance - _HEADER_TOKENS, 10), "no more"
        for line in entries:
            tokens = self.count(line) + 1
            if lines and (tokens > room or len(lines) == most):
                ending = f"go on with skip={skip + len(lines)}"
                break
            content = line.encode()
            lines.append(line if tokens <= room else as_text(content[: fitting_head(content, room, self.count)]) + "…")
            room -= tokens
        if not lines:
            return f"[No {'more ' if skip else ''}{topic}]".encode()
        return "\n".join([f"[{topic}; {ending}]", *lines]).encode()


def _at_path(ref: str, source: Source, path: str) -> Source:
    try:
        return Bytes(json_text(select(parse_json(source.read(0, MAX_JSON_BYTES + 1)), path)).encode())
    except ValueError as error:
        raise Unanswerable(f"{ref} cannot be read by that path: {error}.") from None
    except LookupError:
        raise Unanswerable(f"{ref} has nothing at that path.") from None


def _line_start(source: Source, match: int, most_before: int) -> int:
    start = max(match - most_before, 0)
    return start + source.read(start, match).rfind(b"\n") + 1


def _hits(query: str, sources: Iterable[tuple[str, str, Source]]) -> Iterator[str]:
    words = sorted(set(query.encode(errors="surrogatepass").replace(b'"', b" ").split()), key=lambda w: (-len(w), w))
    if not 0 < len(words) <= 20:
        raise Unanswerable("Give from 1 to 20 words to search for.")
    for label, ref, source in sources:
        if source.read(0, len(_REPLY_START)) == _REPLY_START and source.find(_OWN_SEARCH) is not None:
            continue
        # The longest word is the likeliest to be rare, and to be what the model is after.
        if (match := source.find(words[0])) is not None and all(source.find(w) is not None for w in words[1:]):
            start = _line_start(source, match, _SNIPPET_BYTES // 2)
            line = source.read(start, match + len(words[0]) + _SNIPPET_BYTES // 2).partition(b"\n")[0]
            yield f"{label} {ref} offset {start}: {as_text(line).strip(chr(0xFFFD) + ' ')}"
