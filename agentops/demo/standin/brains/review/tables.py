"""The rows of the CSV results in view, each with the reference and the line that a citation needs."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from agentops.demo.standin.brains.conversation import Outcome

_HEADER = re.compile(r"[a-z_]+(,[a-z_]+)+")
_TRIMMED = re.compile(r"\A.*shown in part|^\[[\d,]+ bytes cut\]$", re.MULTILINE)


@dataclass(frozen=True)
class Row:
    ref: str
    line: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> Decimal:
        return Decimal(self.cells[column])


def rows_in(outcomes: Iterable[Outcome], column: str) -> list[Row]:
    """Of the tables that have that column. A page has no header, so it needs its table's to be in view too."""
    headers: dict[str, list[str]] = {}
    rows: dict[tuple[str, str], Row] = {}
    for outcome in outcomes:
        if (ref := outcome.reference) is None:
            continue
        # What follows the last line break may be half a row, and so may any row of a preview.
        for line in outcome.text.split("\n")[1 : 2 if _TRIMMED.search(outcome.text) else -1]:
            if _HEADER.fullmatch(line):
                headers[ref] = line.split(",")
            elif column in (header := headers.get(ref, [])) and len(cells := next(csv.reader([line]))) == len(header):
                rows[ref, line] = Row(ref, line, dict(zip(header, cells, strict=True)))
    return list(rows.values())


def row_count(outcome: Outcome) -> int | None:
    """None if it was cut with no word of its length."""
    if told := re.match(r".*a table of ([\d,]+) rows", outcome.text):
        return int(told[1].replace(",", ""))
    return None if outcome.error or _TRIMMED.search(outcome.text) else outcome.text.count("\n") - 2
