"""A window on a table: delimited text, or JSON objects in an array or one to a line. Cells know their bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from evidence.reading import Original
from runs.views.viewer import json_places
from runs.views.viewer.json_places import CONTAINER, INSIDE_STRING, STRING
from runs.views.viewer.marking import Text, Unfit
from runs.views.viewer.waypoints import reach

MAX_ROW_BYTES = 32 * 1024
MAX_COLUMNS = 200
WINDOW_ROWS = 100
WINDOW_CELLS = 800
_TOO_LONG = f"a row is over {MAX_ROW_BYTES // 1024} KB or has a quote that never closes"
_OBJECT = re.compile(rb"[\s,]*+(?=\{)(%b)" % CONTAINER, re.DOTALL)
_MEMBER = re.compile(rb'"(%b)"\s*+:\s*+(%b|%b|[^\s,}]++)' % (INSIDE_STRING, STRING, CONTAINER), re.DOTALL)


@dataclass(frozen=True)
class Shape:
    """`start` is that of the header, or of the first object. JSON has no delimiter."""

    start: int
    delimiter: bytes = b""
    # For JSON: how many arrays and objects lie around the rows.
    depth: int = 0


@dataclass(slots=True)
class Cell:
    # With its quotes, and in JSON its key.
    start: int
    end: int
    text: Text


@dataclass(slots=True)
class Row:
    number: int
    start: int
    end: int
    cells: list[Cell | None]


@dataclass(frozen=True)
class Table:
    # In JSON it is made of the keys, and has no bytes of its own.
    header: Row
    rows: list[Row]
    start: int
    end: int


@dataclass(frozen=True)
class _Place:
    offset: int
    number: int


def table_window(original: Original, shape: Shape, start: int, size: int, end: int | None = None) -> Table:
    """From the row that holds `start`. It has at least that row, whatever the size."""
    end = original.size if end is None else end
    return (_delimited if shape.delimiter else _objects)(original, shape, min(start, original.size - 1), size, end)


@cache
def _syntax(delimiter: bytes) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """A record and a field. As in spreadsheets, a quote counts only at the start of a field."""
    quoted = rb'"(?:[^"]++|"")*+"'
    record = rb'(?:[^"\n]++|(?<=[^%b\n])"|%b)*+(?:\n|\Z)' % (re.escape(delimiter), quoted)
    return re.compile(record), re.compile(rb"(%b)?+[^%b]*+" % (quoted, re.escape(delimiter)))


def records(content: bytes, delimiter: bytes, place: tuple[int, int], is_last: bool) -> Iterator[Row]:
    """The whole records at the start of the content, whose offset and first row number are `place`."""
    (record, field), (base, number), at = _syntax(delimiter), place, 0
    while at < len(content) and (found := record.match(content, at)) and (is_last or found[0].endswith(b"\n")):
        line = found[0].removesuffix(b"\n").removesuffix(b"\r")
        cells: list[Cell | None] = []
        column = 0
        while column <= len(line) and len(cells) <= MAX_COLUMNS and (cell := field.match(line, column)):
            start = base + at + column
            text = Text(cell[0][1:-1], start + 1, "csv") if cell[1] == cell[0] else Text(cell[0], start)
            cells.append(Cell(start, start + len(cell[0]), text))
            column = cell.end() + 1
        yield Row(number, base + at, base + found.end(), cells)
        at, number = found.end(), number + 1


def _advance(delimiter: bytes, place: _Place, content: bytes) -> _Place:
    whole = content[: content.rfind(b"\n") + 1]
    if b'"' not in whole:
        at, count = len(whole), whole.count(b"\n")
    else:
        match, at, count = _syntax(delimiter)[0].match, 0, 0
        while at < len(whole) and (found := match(whole, at)):
            at, count = found.end(), count + 1
    if len(content) - at > MAX_ROW_BYTES:
        raise Unfit(_TOO_LONG)
    return _Place(place.offset + at, place.number + count)


def _delimited(original: Original, shape: Shape, start: int, size: int, end: int) -> Table:
    def rows_from(place: _Place) -> Iterator[Row]:
        stop = place.offset + MAX_ROW_BYTES
        content = original.read(place.offset, stop)
        return records(content, shape.delimiter, (place.offset, place.number), stop >= original.size)

    first = _Place(shape.start, 0)
    if (header := next(rows_from(first), None)) is None:
        raise Unfit(_TOO_LONG)
    advance = partial(_advance, shape.delimiter)
    place = reach(original, f"delimited by {shape.delimiter!r}", first, advance, max(start, header.end))
    rows = _filling(rows_from(place), size, end, len(header.cells))
    if not rows and header.end < original.size:
        raise Unfit(_TOO_LONG)
    width = max(len(row.cells) for row in (header, *rows))
    if width > MAX_COLUMNS:
        raise Unfit(f"it has more than {MAX_COLUMNS} columns")
    return Table(header, rows, place.offset if place.number > 1 else 0, rows[-1].end if rows else original.size)


def _filling(rows: Iterator[Row], size: int, end: int, width: int) -> list[Row]:
    kept: list[Row] = []
    for row in rows:
        width = max(width, len(row.cells))
        full = len(kept) >= min(WINDOW_ROWS, WINDOW_CELLS // width)
        if kept and (full or row.start >= end or row.end - kept[0].start > size):
            break
        kept.append(row)
    return kept


def _objects(original: Original, shape: Shape, start: int, size: int, end: int) -> Table:
    levels = json_places.place_at(original, max(start, shape.start)).levels
    if len(levels) <= shape.depth or levels[shape.depth].start > shape.start:
        raise Unfit("it lies outside the table")
    base, first = levels[shape.depth].member, levels[shape.depth].index + 1
    content = original.read(base, base + MAX_ROW_BYTES)
    columns: dict[tuple[bytes, int], int] = {}

    def read() -> Iterator[Row]:
        at, number = 0, first
        while found := _OBJECT.match(content, at):
            cells: dict[int, Cell] = {}
            for member in _MEMBER.finditer(content, found.start(1), found.end()):
                # A repeated key gets a column of its own, so that no value is hidden.
                repeat = 0
                while (column := columns.setdefault((member[1], repeat), len(columns))) in cells:
                    repeat += 1
                if column >= MAX_COLUMNS:
                    raise Unfit(f"it has more than {MAX_COLUMNS} columns")
                value, where = member[2], base + member.start(2)
                text = Text(value[1:-1], where + 1, "json") if value[:1] == b'"' else Text(value, where)
                cells[column] = Cell(base + member.start(), base + member.end(), text)
            yield Row(number, base + found.start(1), base + found.end(), [cells.get(n) for n in range(len(columns))])
            at, number = found.end(), number + 1

    if not (rows := _filling(read(), size, end, 1)):
        raise Unfit("what is here is not a row, or too large for one")
    names: list[Cell | None] = [Cell(0, 0, Text(name, 0, "json")) for name, _ in columns]
    after = original.read(rows[-1].end, rows[-1].end + 1024)
    # The next window starts past the comma, which still belongs to this row's member.
    gap = len(after) - len(after.lstrip(b" \t\r\n,"))
    reached = original.size if after[gap : gap + 1] in (b"", b"]") else rows[-1].end + gap
    return Table(Row(0, 0, 0, names[: len(rows[-1].cells)]), rows, rows[0].start if first > 1 else 0, reached)
