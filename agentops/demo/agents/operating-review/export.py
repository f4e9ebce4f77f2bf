"""Rows as a CSV file, whose name gives the result its media type."""

import csv
import io
from collections.abc import Iterable, Sequence


class Table(io.BytesIO):
    name = "table.csv"


def table(header: str, rows: Iterable[Sequence[object]]) -> Table:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(","), *rows])
    return Table(text.getvalue().encode())
