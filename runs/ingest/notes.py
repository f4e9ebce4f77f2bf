"""Warnings gathered while reading: one for each kind, however often it occurs."""

from collections import Counter

from runs.ingest.fields import quoted
from runs.ingest.spool import Spool

# Further unknown types share one warning.
MOST_WARNINGS = 30


class Notes:
    def __init__(self) -> None:
        # One for the file, however many sub-agents it has, so that they share its allowance of memory.
        self.spool = Spool()
        self._first_place: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, place: str, warning: str) -> None:
        self._first_place.setdefault(warning, place)
        self._counts[warning] += 1

    def add_unknown(self, place: str, kind: str) -> None:
        warning = f"a record of the unknown type {quoted(kind)} is kept in the original file only"
        if warning not in self._counts and len(self._counts) >= MOST_WARNINGS:
            warning = "a record of yet another unknown type is kept in the original file only"
        self.add(place, warning)

    def warnings(self) -> list[str]:
        return [
            f"{place}{f' and {more:,} more' if (more := self._counts[warning] - 1) else ''}: {warning}."
            for warning, place in self._first_place.items()
        ]
