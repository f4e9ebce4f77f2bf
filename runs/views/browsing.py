"""One page of the timeline: of all events, or of those that a filter lets through."""

from bisect import bisect_left
from dataclasses import dataclass

from access.errors import BadInput
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.views.entries import Entry, entries_of
from runs.views.excerpts import one_line
from runs.views.survey import FAILED, GROUPS, Survey, of_tool

PAGE_EVENTS = 60


@dataclass(frozen=True)
class Filter:
    # One of `GROUPS`, or an event's own kind.
    kind: str = ""
    tool: str = ""
    failed: bool = False

    def __post_init__(self) -> None:
        if self.kind and self.kind not in GROUPS and self.kind not in e.KINDS:
            raise BadInput(f"“{one_line(self.kind, 40)}” is no kind of event. Try one of: {', '.join(GROUPS)}.")
        if self.tool != e.as_name(self.tool):
            raise BadInput(f"“{one_line(self.tool, 40)}” is not the name of a tool.")

    @property
    def facets(self) -> list[str]:
        return [*filter(None, (self.kind, self.tool and of_tool(self.tool), FAILED * self.failed))]

    @property
    def words(self) -> list[str]:
        return [*filter(None, (GROUPS.get(self.kind, self.kind), self.tool, "Failures" * self.failed))]


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    # The page's first and last event, and where the pages on either side start.
    first: int
    last: int
    earlier: int | None
    later: int | None
    # The same two as places among the events that pass the filter, and how many do.
    places: tuple[int, int]
    total: int


def timeline(run: Run, first: int | None = None, around: int | None = None) -> Timeline:
    """From `first`, else around an event, else the tail."""
    tail = max(run.head_seq - PAGE_EVENTS + 1, 1)
    if first is None:
        first = tail if around is None else around - PAGE_EVENTS // 2
    first = max(min(first, tail), 1)
    last = min(first + PAGE_EVENTS - 1, run.head_seq)
    earlier, later = max(first - PAGE_EVENTS, 1) if first > 1 else None, last + 1 if last < run.head_seq else None
    entries = entries_of(run, events_in(run, first, last))
    return Timeline(entries, first, last, earlier, later, (first, last), run.head_seq)


def filtered(run: Run, survey: Survey, wanted: Filter, first: int | None = None, around: int | None = None) -> Timeline:
    """From `first`, else around an event, else the start."""
    found = survey.matching(wanted.facets)
    start = bisect_left(found, around or 0) - PAGE_EVENTS // 2 if first is None else bisect_left(found, first)
    start = max(start if start < len(found) else len(found) - PAGE_EVENTS, 0)
    page = list(found[start : start + PAGE_EVENTS])
    end = start + len(page)
    return Timeline(
        entries_of(run, decoded(stored(run).filter(seq__in=page))),
        first=min(page, default=0),
        last=max(page, default=0),
        earlier=found[max(start - PAGE_EVENTS, 0)] if start else None,
        later=found[end] if end < len(found) else None,
        places=(start + 1, end),
        total=len(found),
    )


def events_in(run: Run, first: int, last: int) -> list[e.Event]:
    return decoded(stored(run).filter(seq__range=(first, last)).order_by("seq"))
