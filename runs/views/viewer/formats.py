"""Which views suit a piece of evidence, from its media type and its first bytes."""

import re
from dataclasses import dataclass
from itertools import islice

from evidence.reading import Original
from evidence.writing import JSON
from runs.views.excerpts import is_binary
from runs.views.viewer.json_places import FLAT, INSIDE_STRING, STRING
from runs.views.viewer.marking import BOM
from runs.views.viewer.tables import MAX_COLUMNS, Shape, records

HEAD_BYTES = 8 * 1024
_SAMPLE_ROWS = 12
_DELIMITERS = {"text/csv": (b",", b";"), "text/tab-separated-values": (b"\t",)}
# Nothing but JSON's words, of which the last may be cut.
_JSON = re.compile(
    rb'\s*+[\[{](?:[\s\[\]{},:]++|%b|-?[0-9][0-9.eE+-]*+|true|false|null|NaN|-?Infinity)*+(?:"%b\\?|[-a-zA-Z]{1,9})?'
    % (STRING, INSIDE_STRING),
    re.DOTALL,
)
_FLAT_OBJECT = rb'\{\s*+(?=")%b\}' % FLAT
_JSON_TABLES = (
    re.compile(rb"\s*+()%b\s*+%b" % (_FLAT_OBJECT, _FLAT_OBJECT), re.DOTALL),
    re.compile(rb"\s*+\[\s*+()%b\s*+(?:\]|,\s*+%b)" % (_FLAT_OBJECT, _FLAT_OBJECT), re.DOTALL),
    re.compile(rb"\s*+\{%b\[\s*+()%b\s*+,\s*+%b" % (FLAT, _FLAT_OBJECT, _FLAT_OBJECT), re.DOTALL),
)
_DIFF = re.compile(rb"^(?:diff --git |@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@|--- .*\n\+\+\+ )", re.MULTILINE)
_DIFF_TONES = (
    ((b"diff ", b"index ", b"--- ", b"+++ "), "file"),
    ((b"@@",), "hunk"),
    ((b"+",), "added"),
    ((b"-",), "removed"),
)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_LEVEL = re.compile(
    rb"\b(FATAL|CRITICAL|PANIC|ERROR|FAILED|WARN|WARNING|INFO|NOTICE|PASSED|DEBUG|TRACE)\b"
    rb"|(?:\blevel=\"?|\[)(fatal|error|warn|warning|info|debug|trace)\b|^(Traceback) \(|\b(error|warning): "
)
_LEVEL_TONES = {b"warn": "caution", b"info": "info", b"noti": "info", b"pass": "info", b"debu": "debug"}
# A level is looked for only where a log puts it.
_LEVEL_BYTES = 160


@dataclass(frozen=True)
class Format:
    # The best one first.
    views: tuple[str, ...]
    table: Shape | None = None


def detect(original: Original) -> Format:
    head, media_type = original.read(0, HEAD_BYTES), original.evidence.media_type
    if is_binary(head):
        return Format(("hex", "text"))
    start = len(BOM) if head.startswith(BOM) else 0
    head = head[start:]
    if _JSON.fullmatch(head) or (media_type == JSON and head.lstrip()[:1] in (b"{", b"[")):
        for depth, pattern in enumerate(_JSON_TABLES):
            if found := pattern.match(head):
                # A table inside an object is not all that there is to see.
                views = ("json", "table") if depth == 2 else ("table", "json")
                return Format((*views, "text", "hex"), Shape(start + found.start(1), depth=depth))
        return Format(("json", "text", "hex"))
    if media_type in ("text/x-diff", "text/x-patch") or (media_type not in _DELIMITERS and _DIFF.search(head)):
        return Format(("diff", "text", "hex"))
    lines = head.split(b"\n", 40)[:40]
    log = ("log",) if media_type == "text/x-log" or sum(map(bool, map(log_tone, lines))) >= 2 else ()
    # A log's times often hold a comma; a table's header names no level.
    if media_type in _DELIMITERS or not (log and log_tone(lines[0])):
        for delimiter in _DELIMITERS.get(media_type, (b"\t", b",", b";")):
            if _is_table(head, delimiter, original.size <= HEAD_BYTES, media_type in _DELIMITERS):
                return Format(("table", *log, "text", "hex"), Shape(start, delimiter))
    if media_type in _DELIMITERS:
        return Format(("table", "text", "hex"), Shape(start, _DELIMITERS[media_type][0]))
    return Format((*log, "text", "hex"))


def _is_table(head: bytes, delimiter: bytes, is_whole: bool, declared: bool) -> bool:
    rows = list(islice(records(head, delimiter, (0, 0), is_whole), _SAMPLE_ROWS))
    if not rows or not 1 < (width := len(rows[0].cells)) <= MAX_COLUMNS:
        return False
    if declared:
        return True
    # Prose has a space after its commas, code ends its lines with them, and numbered lines have no header.
    names = [cell.text.content for cell in rows[0].cells if cell]
    if not all(names[1:]) or names[0].strip().isdigit() or any(n[:1] == b" " or len(n) > 80 for n in names):
        return False
    # A tool may end with a line of its own, such as a count.
    even = [len(row.cells) == width for row in rows if row.end - row.start > 2]
    return all(even[:-1]) and sum(even) >= (2 if width > 2 else 3)


def diff_tone(line: bytes) -> str:
    return next((tone for starts, tone in _DIFF_TONES if line.startswith(starts)), "")


def log_tone(line: bytes) -> str:
    if not (found := _LEVEL.search(_COLOUR.sub(b" ", line[:_LEVEL_BYTES]))):
        return ""
    level = found[found.lastindex or 0].lower()
    return "debug" if level == b"trace" else _LEVEL_TONES.get(level[:4], "failure")
