"""What both databases share: the statement that goes in, and the CSV that comes out."""

import re
from collections.abc import Iterable, Sequence

from runs.connectors.calls import Call, Failure
from runs.tools.child import results

CSV = "text/csv"
MAX_CSV_BYTES = 20 * 2**20
READ_ONLY = "This tool only reads: send one SELECT statement."
_NEEDS_QUOTES = re.compile(rb'[",\r\n]|^$')

Row = Sequence[bytes | None]


def statement_of(call: Call) -> str:
    sql: str = call.arguments["sql"]
    if re.search("[\0\ud800-\udfff]", sql):
        raise Failure("The statement holds a character that is not text.")
    return sql


def too_slow(call: Call) -> Failure:
    return Failure(f"The query was stopped after {call.timeout_seconds:g} seconds. Narrow it.")


def as_csv(columns: Row, rows: Iterable[Row], max_rows: int) -> results.Result:
    table = bytearray(line(columns))
    for count, row in enumerate(rows):
        if count == max_rows or len(table) + len(text := line(row)) > MAX_CSV_BYTES:
            limit = "" if count == max_rows else f" fit in {MAX_CSV_BYTES // 2**20} MB and"
            notice = f"[Cut: only the first {count} rows{limit} are here. Filter or aggregate or use OFFSET.]"
            # As a row of full width, so that the whole is still one table.
            table += line([notice.encode(), *[None] * (len(columns) - 1)])
            break
        table += text
    return results.Result(bytes(table), CSV)


def line(row: Row) -> bytes:
    """NULL is nothing and empty text is "", as in PostgreSQL's own CSV. Readers skip a blank line, so none is."""
    return (b",".join(map(cell, row)) or b'""') + b"\n"


def cell(value: bytes | None) -> bytes:
    if value is None:
        return b""
    return b'"%s"' % value.replace(b'"', b'""') if _NEEDS_QUOTES.search(value) else value
