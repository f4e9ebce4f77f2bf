"""How a result too large for the prompt enters it: by its type, in part, always with its size and reference."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from compaction.fitting import fitting_head, fitting_tail
from compaction.identifiers import identifiers, worth_listing
from compaction.jsonpaths import MAX_JSON_BYTES, json_text, parse_json, select
from compaction.messages import Copied, Part, Parts, Span, as_text, character_start, joined
from compaction.policy import Output
from compaction.tokens import TokenCounter

_SNIFFED_BYTES = 64_000
_ERRORS = re.compile(
    rb'ERROR|FATAL|CRITICAL|FAIL(?:ED|URE)?\b|panic:|[Ee]rror[:\[]|Exception:|=error|=fatal|"error"|denied'
)
_WARNINGS = re.compile(rb'WARN|[Ww]arning:|=warn|"warn')
# A log of nothing but errors is not scanned to its end.
_MOST_ERROR_LINES = 2000
_LINE_BYTES = 300
_HEAD_SHARE, _TAIL_SHARE = 0.3, 0.25
# How deep, how many keys and items, and how long a string: each tried in turn until the shape fits.
_DETAIL = ((6, 40, 3, 120), (4, 30, 1, 60), (3, 20, 1, 30), (2, 12, 1, 20), (1, 8, 0, 12), (0, 0, 0, 0))


def preview(output: Output, tokens: int, count: TokenCounter) -> Parts:
    for by_type in (_binary, _json, _table):
        if parts := by_type(output, tokens, count):
            return joined(parts)
    return joined(_text(output, tokens, count))


def _header(output: Output, kind: str) -> str:
    return f"[{output.ref}: {len(output.content):,} bytes, {kind}; shown in part, read_evidence has the rest]\n"


def _binary(output: Output, tokens: int, count: TokenCounter) -> list[Part]:
    sample = as_text(output.content[:2000])
    if sample.count("\ufffd") + sample.count("\N{SYMBOL FOR NULL}") < 0.2 * len(sample):
        return []
    return [f"[{output.ref}: {len(output.content):,} bytes of binary data, not shown]"]


def _json(output: Output, tokens: int, count: TokenCounter) -> list[Part]:
    if output.content[:100].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"["):
        return []
    try:
        value = parse_json(output.content)
    except ValueError:
        return []
    header = _header(output, "JSON")
    room = tokens - count(header)
    lines = []
    for position, path in enumerate(output.fields):
        with suppress(LookupError, ValueError):
            # Each field gets an equal part of what is left, and a quarter is held back for the shape.
            share = room * 3 // 4 // (len(output.fields) - position) - count(path) - 3
            field = select(value, path)
            whole = json_text(field)
            fitting = fitting_head(whole.encode(), share, count) == len(whole.encode())
            if share > 0:
                lines.append(f"\n{path} = {whole if fitting else _fitting_shape(field, share, count)}")
                room -= count(lines[-1])
    return [header, Copied(_fitting_shape(value, room, count) + "".join(lines))]


def _fitting_shape(value: Any, tokens: int, count: TokenCounter) -> str:
    shapes = (_shape(value, *detail, [tokens]) for detail in _DETAIL)
    return next((shape for shape in shapes if count(shape) <= tokens), "…")


def _shape(value: Any, depth: int, keys: int, items: int, characters: int, nodes_left: list[int]) -> str:
    """`nodes_left` stops the walk of a wide tree once the text is sure to be too long."""
    nodes_left[0] -= 1
    if not isinstance(value, dict | list):
        text = value if isinstance(value, str) else json_text(value)
        if len(text) > max(characters, 24):
            return f"{json_text(text[:characters] + '…')} ({len(text):,} characters)"
        return json_text(value)
    shown = 0 if depth == 0 or nodes_left[0] < 0 else keys if isinstance(value, dict) else items

    def inner(child: Any) -> str:
        return _shape(child, depth - 1, keys, items, characters, nodes_left)

    if isinstance(value, dict):
        pieces = [f"{json_text(key[:100])}: {inner(child)}" for key, child in islice(value.items(), shown)]
        return "{" + ", ".join(pieces + [f"… {len(value):,} keys in all"] * (len(value) > shown)) + "}"
    return (
        "[" + ", ".join([*map(inner, value[:shown]), *[f"… {len(value):,} items in all"] * (len(value) > shown)]) + "]"
    )


def _table(output: Output, tokens: int, count: TokenCounter) -> list[Part]:
    content = output.content
    sample = as_text(content[:_SNIFFED_BYTES])
    delimiter = next((mark for mark in "\t,;|" if _splits_evenly(sample, mark)), None)
    if delimiter is None:
        return []
    rows = _line_count(content.rstrip()) - 1 - bool(re.match(r"[^\n]*\n[ |:+-]+\r?\n", sample))
    if b'"' in content and len(content) <= MAX_JSON_BYTES:
        # A quoted cell may hold line breaks.
        with suppress(csv.Error):
            rows = sum(map(bool, csv.reader(io.StringIO(as_text(content), newline=""), delimiter=delimiter))) - 1
    header = _header(output, f"a table of {rows:,} rows below its header")
    room = tokens - count(header) - 8
    first_lines = b"".join(islice(io.BytesIO(content), 7))
    head = fitting_head(first_lines, room * 3 // 4, count)
    last_lines = len(content.rstrip().rsplit(b"\n", 3)[0]) + 1
    tail = max(fitting_tail(content, room // 4, count), last_lines, head)
    return [
        header,
        Span(output.ref, 0, head),
        _gap(content, head),
        Span(output.ref, min(tail, len(content)), len(content)),
    ]


def _splits_evenly(sample: str, delimiter: str) -> bool:
    try:
        rows = list(islice(filter(None, csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter)), 12))[:-1]
    except csv.Error:
        return False
    if len(rows) < 4 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    # A log's lines can split evenly too, but its first line is not a row of short labels.
    return all(len(cell.strip()) <= 60 and not re.match(r"\W*\d|\s*[{\[]|.*=", cell) for cell in rows[0][:2])


def _text(output: Output, tokens: int, count: TokenCounter) -> list[Part]:
    """Head, tail, and from between them the errors, the warnings, and as many identifiers as fit."""
    ref, content = output.ref, output.content
    header = _header(output, f"{_line_count(content):,} lines")
    room = tokens - count(header) - 8
    head = fitting_head(content, int(room * _HEAD_SHARE), count)
    tail = max(fitting_tail(content, int(room * _TAIL_SHARE), count), head)
    shown = as_text(content[:head]) + as_text(content[tail:])
    room -= count(shown)
    errors: list[Part] = []
    for noun, pattern in (("Error", _ERRORS), ("Warning", _WARNINGS)):
        found, tokens = _marked_lines(output, noun, pattern, range(head, tail), room, count)
        errors += found
        room -= tokens
    hidden = identifiers(as_text(content[head : min(tail, head + _SNIFFED_BYTES)]))
    names = name_list([name for name in hidden if name not in shown and worth_listing(name)], room - 12, count)
    index = ["[Names in the part left out: ", Copied(" ".join(names)), "]\n"] if names else []
    return [header, Span(ref, 0, head), _gap(content, head), *errors, *index, Span(ref, tail, len(content))]


def _marked_lines(
    output: Output, noun: str, pattern: re.Pattern[bytes], within: range, room: int, count: TokenCounter
) -> tuple[list[Part], int]:
    """The first line of each kind, where lines that differ only in their digits are of one kind; and their tokens."""
    content, start, end = output.content, within.start, within.stop
    kinds: dict[bytes, tuple[int, Span]] = {}
    found, line, counted_to = 0, 1, 0
    while found < _MOST_ERROR_LINES and (match := pattern.search(content, start, end)):
        found += 1
        line += content.count(b"\n", counted_to, match.start())
        counted_to = match.start()
        lead_in = max(match.start() - _LINE_BYTES // 2, start)
        first = character_start(content, max(content.rfind(b"\n", lead_in, match.start()) + 1, lead_in))
        line_end = content.find(b"\n", match.end(), end)
        start = end if line_end < 0 else line_end
        span = Span(output.ref, first, character_start(content, min(start, first + _LINE_BYTES)))
        kinds.setdefault(re.sub(rb"\d+", b"", content[span.start : span.end]), (line, span))
    heading = f"[{noun} lines in the part left out: {found:,}{' or more' * (found == _MOST_ERROR_LINES)}]\n"
    used = count(heading) + 6
    if not kinds or used > room:
        return [], 0
    parts: list[Part] = [heading]
    for line, span in kinds.values():
        tokens = count(f"line {line}: {as_text(content[span.start : span.end])}\n")
        if used + tokens > room:
            break
        used += tokens
        parts += [f"line {line}: ", span, "\n"]
    return [*parts, "[...]\n"], used


def name_list(names: Sequence[str], tokens: int, count: TokenCounter) -> list[str]:
    """As many of the first names as fit."""
    text = "\n".join(names).encode()
    size = fitting_head(text, tokens, lambda some: count(some.replace("\n", " ")))
    return list(names) if size == len(text) else text[:size].decode().split("\n")[:-1]


def _gap(content: bytes, head: int) -> str:
    return "[...]\n" if content[head - 1 : head] == b"\n" else "\n[...]\n"


def _line_count(content: bytes) -> int:
    return content.count(b"\n") + (not content.endswith(b"\n"))
