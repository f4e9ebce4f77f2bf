"""The size of each request in a window of steps, with the stages and compactions among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise

from compaction.prices import Usage
from runs.describing import describe
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, load_state, stored
from runs.record.state import State
from runs.views.excerpts import Shelf
from runs.views.milestones import shown_milestone

PAGE_STEPS = 100
# Of one kind, in one window.
_MOST_EVENTS = 3 * PAGE_STEPS
PART_NAMES = {
    "tools": "Tool definitions",
    "instructions": "Instructions and goal",
    "carried": "Carried over",
    "replies": "Replies",
    "results": "Results",
    "messages": "Messages",
}


@dataclass(frozen=True)
class StepSize:
    step: int
    seq: int
    tokens: int
    # In the order of `PROMPT_PARTS`, adding up to `tokens`; empty when the record does not have them.
    parts: list[int]
    # None when the provider did not report on this request, so that `tokens` is our estimate.
    cached: int | None
    cost_usd: Decimal | None
    # 0 in an imported run.
    budget: int
    # The last epoch between the step before and this one: a compaction, or a rollback, fork or move.
    compaction: e.Event | None
    left_behind: bool

    @property
    def fresh(self) -> int | None:
        return None if self.cached is None else self.tokens - self.cached


@dataclass(frozen=True)
class Stage:
    """The steps after one milestone, up to the next; here, those of them in the window."""

    number: int
    phase: str
    steps: list[StepSize]
    # The event of the milestone that ends it, and the last thing that lists as done.
    milestone: int | None
    gist: str

    @property
    def name(self) -> str:
        return f"{self.number:,} {self.phase}" if self.phase else f"Stage {self.number:,}"

    @property
    def peak(self) -> int:
        return max(step.tokens for step in self.steps)

    @property
    def reported(self) -> Usage:
        return sum((Usage(step.tokens, step.cached) for step in self.steps if step.cached is not None), Usage())

    @property
    def cost_usd(self) -> Decimal | None:
        costs = [step.cost_usd for step in self.steps]
        return None if None in costs else sum(filter(None, costs), Decimal(0))


@dataclass(frozen=True)
class Sizes:
    steps: list[StepSize]
    stages: list[Stage]
    # The compactions before these steps, and since the run's last; not the maskings that come at every step.
    rewrites: list[e.Event]
    earlier: int | None = None
    later: int | None = None

    @property
    def has_parts(self) -> bool:
        return any(step.parts for step in self.steps)

    @property
    def has_reopenings(self) -> bool:
        return any(getattr(event.payload, "cause", "") in e.OPENINGS for event in self.rewrites)

    @property
    def has_stages(self) -> bool:
        return any(stage.phase or stage.milestone or stage.number > 1 for stage in self.stages)


def sizes(run: Run, state: State, first: int | None = None) -> Sizes:
    """From step `first`, else the latest steps."""
    tail = max(run.steps - PAGE_STEPS + 1, 1)
    first = tail if first is None else max(min(first, tail), 1)
    last = min(first + PAGE_STEPS - 1, run.steps)
    if not (replies := _between(run, first, last, e.ModelReplied)):
        return Sizes([], [], [])
    at_first = load_state(run, replies[0].seq)
    epochs = _between(run, first - 1, last if last == run.steps else last - 1, e.EpochStarted)
    compactions = [event for event in epochs if getattr(event.payload, "cause", "") != "start"]
    before_step = {event.step + 1: event for event in compactions}
    new_budgets = {
        event.step + 1: change.budget_tokens
        for event in _between(run, first, last, e.RunResumed, e.Moved)
        if isinstance(change := event.payload, e.RunResumed | e.Moved) and change.budget_tokens
    }
    steps, budget = [], at_first.budget_tokens
    for reply in replies:
        budget = new_budgets.get(reply.step, budget)
        steps.append(_step(reply, budget, before_step.get(reply.step), state.is_abandoned(reply.seq)))
    earlier, later = max(first - PAGE_STEPS, 1) if first > 1 else None, last + 1 if last < run.steps else None
    rewrites = [event for event in compactions if getattr(event.payload, "cause", "") != "mask"]
    return Sizes(steps, _stages(run, steps, at_first.phase), rewrites, earlier, later)


def _between(run: Run, first: int, last: int, *kinds: type[e.Payload]) -> list[e.Event]:
    return decoded(stored(run, *kinds).filter(step__range=(first, last)).order_by("step", "seq")[:_MOST_EVENTS])


def _step(event: e.Event, budget: int, compaction: e.Event | None, left_behind: bool) -> StepSize:
    reply = event.payload
    assert isinstance(reply, e.ModelReplied)
    tokens = reply.usage.input_tokens if reply.usage else sum(reply.parts)
    cached = reply.usage.cached_tokens if reply.usage and not reply.estimated else None
    parts = _apportioned(reply.parts, tokens)
    return StepSize(event.step, event.seq, tokens, parts, cached, reply.cost_usd, budget, compaction, left_behind)


def _apportioned(estimates: Sequence[int], total: int) -> list[int]:
    """Rounds the running sum, so that the parts add up exactly."""
    if not (whole := sum(estimates)):
        return []
    edges = [0, *(round(edge * total / whole) for edge in accumulate(estimates))]
    return [high - low for low, high in pairwise(edges)]


def _stages(run: Run, steps: list[StepSize], phase: str) -> list[Stage]:
    first = steps[0].step
    turns = _between(run, first, steps[-1].step, e.MilestoneReached, e.RolledBack, e.Moved)
    shelf = Shelf(run.workspace, (event.evidence for event in turns))
    number = stored(run, e.MilestoneReached).filter(step__lt=first).count() + 1
    stages, start = [], 0
    milestone: int | None
    for event in turns:
        match event.payload:
            case e.MilestoneReached(phase=next_phase):
                milestone, gist = event.seq, shown_milestone(shelf, event.evidence).gist
            case e.RolledBack(bearings=e.Bearings(phase=next_phase)):
                milestone, gist = None, describe(event)
            case e.Moved(phase=next_phase) if next_phase != phase:
                milestone, gist = None, describe(event)
            case _:
                continue
        end = event.step - first + 1
        # One reply can record two milestones, with no step between them.
        if end > start:
            stages.append(Stage(number, phase, steps[start:end], milestone, gist))
        number, phase, start = number + bool(milestone), next_phase, end
    return [*stages, Stage(number, phase, steps[start:], None, "")] if steps[start:] else stages
