"""A whole run on one line: equal stretches of its events, each with what stands out in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from runs.describing import counted
from runs.views.survey import FAILED, Survey

CELLS = 80
_LEVELS = 3
# Each facet with its noun. A cell leads to its first event of the first of these that it has.
MARKS = {
    FAILED: "failure",
    "rollbacks": "rollback or fork",
    "people": "action by a person",
    "milestones": "milestone",
    "compactions": "compaction",
}
_PLURALS = {"rollbacks": "rollbacks or forks", "people": "actions by people"}


@dataclass(frozen=True)
class Cell:
    first: int
    last: int
    # Each facet that it has, with how much of it beside the fullest cell: from 1 to `_LEVELS`.
    marks: list[tuple[str, int]]
    label: str
    # The event that stands out most, if any does.
    target: int | None
    unread: bool


@dataclass(frozen=True)
class Strip:
    cells: list[Cell]
    # Each facet that the run has, with its count in words.
    totals: list[tuple[str, str]]
    survey: Survey


def strip(survey: Survey) -> Strip:
    count = min(CELLS, survey.head)
    edges = [survey.head * index // count for index in range(count + 1)]
    totals = [(facet, _counted(len(found), facet)) for facet in MARKS if (found := survey.events(facet))]
    ranges = [(after + 1, last) for after, last in pairwise(edges)]
    lanes = {facet: [survey.events(facet, *ends) for ends in ranges] for facet, _ in totals}
    peaks = {facet: max(map(len, lane)) for facet, lane in lanes.items()}
    cells = [
        _cell(first, last, {facet: lane[at] for facet, lane in lanes.items() if lane[at]}, peaks, survey)
        for at, (first, last) in enumerate(ranges)
    ]
    return Strip(cells, totals, survey)


def _cell(first: int, last: int, marks: dict[str, Sequence[int]], peaks: dict[str, int], survey: Survey) -> Cell:
    label = f"Events {first:,}–{last:,}" if first < last else f"Event {first:,}"
    if marks:
        label += ": " + ", ".join(_counted(len(found), facet) for facet, found in marks.items())
    target = next((found[0] for found in marks.values()), None)
    levels = [(facet, ceil(_LEVELS * len(found) / peaks[facet])) for facet, found in marks.items()]
    return Cell(first, last, levels, label, target, unread=last > survey.end.seq)


def _counted(number: int, facet: str) -> str:
    return f"{number:,} {_PLURALS[facet]}" if number > 1 and facet in _PLURALS else counted(number, MARKS[facet])
