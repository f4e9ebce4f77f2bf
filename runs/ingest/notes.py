"""Warnings gathered while reading: one for each kind, however often it occurs."""

from collections import Counter


class Notes:
    def __init__(self) -> None:
        self._first_place: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, place: str, warning: str) -> None:
        self._first_place.setdefault(warning, place)
        self._counts[warning] += 1

    def warnings(self) -> list[str]:
        return [
            f"{place}{f' and {more:,} more' if (more := self._counts[warning] - 1) else ''}: {warning}."
            for warning, place in self._first_place.items()
        ]
