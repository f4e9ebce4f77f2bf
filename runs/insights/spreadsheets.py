"""CSV that a spreadsheet opens as text and numbers, and never runs."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain

from runs.views.excerpts import visible

# A spreadsheet runs a cell that starts with one of these, in its full-width form too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_CHUNK_BYTES = 64 * 1024


def as_csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    # Without the mark, Excel reads UTF-8 as its local code page.
    return gathered(chain(["\ufeff".encode()], map(csv_line, chain([columns], rows))))


def gathered(pieces: Iterator[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def csv_line(cells: Iterable[object]) -> bytes:
    line = io.StringIO()
    texts = (visible(str(cell)) for cell in cells)
    # All quoted, or a spreadsheet that splits at semicolons would find a new cell inside a text.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow("'" * t.lstrip().startswith(_FORMULA_STARTS) + t for t in texts)
    return line.getvalue().encode()
