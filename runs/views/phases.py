"""A run folded into its phases, each of which ends at a milestone. One of them may be unfolded."""

from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal

from runs.models import Run
from runs.record.state import State
from runs.views.browsing import PAGE_EVENTS, Timeline, events_in
from runs.views.entries import entries_of
from runs.views.excerpts import Shelf
from runs.views.milestones import shown_milestone
from runs.views.survey import FAILED, Survey, Tally

PAGE_PHASES = 40


@dataclass(frozen=True)
class Phase:
    number: int
    # Its name in the agent's definition, if it has one.
    name: str
    # The last thing that its milestone lists as done; None until it has one.
    gist: str | None
    first: int
    last: int
    first_step: int
    last_step: int
    failures: int
    compactions: int
    # None when any of its requests is unpriced.
    cost_usd: Decimal | None
    left_behind: bool
    unfolded: Timeline | None


@dataclass(frozen=True)
class Outline:
    phases: list[Phase]
    total: int
    # The first event of the phases that start the pages on either side.
    earlier: int | None
    later: int | None

    @property
    def places(self) -> tuple[int, int]:
        return self.phases[0].number, self.phases[-1].number

    @property
    def unfolded(self) -> Timeline | None:
        return next((phase.unfolded for phase in self.phases if phase.unfolded), None)


def outline(run: Run, state: State, survey: Survey, at: int = 1, unfold: int | None = None) -> Outline:
    """The page with the phase that holds event `at`; or with that of event `unfold`, and its rows from there."""
    ends = survey.milestones
    if not ends or ends[-1].seq < survey.end.seq:
        ends.append(survey.end)
    starts = [Tally(), *ends[:-1]]
    place = min(bisect_left(ends, unfold or at, key=lambda end: end.seq), len(ends) - 1)
    top = place - place % PAGE_PHASES
    page = range(top, min(top + PAGE_PHASES, len(ends)))
    shelf = Shelf(run.workspace, (ends[index].ref for index in page))

    def phase(index: int) -> Phase:
        start, end = starts[index], ends[index]
        first = start.seq + 1
        return Phase(
            number=index + 1,
            name=end.phase,
            gist=shown_milestone(shelf, end.ref).gist if end.ref else None,
            first=first,
            last=end.seq,
            first_step=min(start.step + 1, end.step),
            last_step=end.step,
            failures=len(survey.events(FAILED, first, end.seq)),
            compactions=len(survey.events("compactions", first, end.seq)),
            cost_usd=end.cost_usd - start.cost_usd if end.unpriced == start.unpriced else None,
            left_behind=state.is_abandoned(end.seq),
            unfolded=_rows(run, first, end.seq, unfold) if unfold and index == place else None,
        )

    earlier, later = (starts[i].seq + 1 if 0 <= i < len(ends) else None for i in (top - PAGE_PHASES, page.stop))
    return Outline([phase(index) for index in page], len(ends), earlier, later)


def _rows(run: Run, start: int, end: int, first: int) -> Timeline:
    first = min(first, end)
    last = min(first + PAGE_EVENTS - 1, end)
    earlier, later = max(first - PAGE_EVENTS, start) if first > start else None, last + 1 if last < end else None
    entries = entries_of(run, events_in(run, first, last))
    return Timeline(entries, first, last, earlier, later, (first - start + 1, last - start + 1), end - start + 1)
