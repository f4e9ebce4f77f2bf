"""What a watch keeps of each run: tokens and counts, and no money, so that any two can be priced alike."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from compaction.prices import Price, Usage
from runs.evaluating.models import PASSED, Trial
from runs.insights.costs.misses import Cause
from runs.insights.costs.profiles import profile_of
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored

Prices = Mapping[str, Price]


class Share(Struct, frozen=True, array_like=True):
    """What one tool, or one cause of cache misses, came to in one run."""

    count: int
    tokens: int
    # Its largest result or miss.
    run: str
    seq: int
    bytes: int = 0
    carried_tokens: int = 0


class Sample(Struct):
    task: int
    repeat: int
    passed: bool
    model: str
    steps: int = 0
    # Of its first request: instructions, tools and goal.
    opening_tokens: int = 0
    usage: dict[str, Usage] = {}
    tools: dict[str, Share] = {}
    misses: dict[Cause, Share] = {}

    @property
    def total(self) -> Usage:
        return sum(self.usage.values(), Usage())

    def cost(self, prices: Prices) -> Decimal:
        return sum((prices[model].cost(usage) for model, usage in self.usage.items()), Decimal(0))


def sample_of(trial: Trial, model: str) -> Sample:
    """With its subtasks."""
    assert trial.run is not None
    sample = Sample(trial.task, trial.repeat, trial.outcome == PASSED, model)
    for run in Run.objects.filter(family=trial.run.family, evaluation=trial.run.evaluation).order_by("pk"):
        sample.steps += run.steps
        for asked, usage in _requests(run):
            sample.usage[asked] = sample.usage.get(asked, Usage()) + usage
            sample.opening_tokens = sample.opening_tokens or usage.input_tokens
        profile = profile_of(run)
        for tool, use in profile.tools.items():
            share = Share(use.calls, use.tokens, run.uid, use.largest[0], use.bytes, use.carried_tokens)
            sample.tools[tool] = _sum(share, sample.tools.get(tool))
        for cause, missed in profile.misses.items():
            share = Share(missed.count, missed.tokens, run.uid, missed.largest[0])
            sample.misses[cause] = _sum(share, sample.misses.get(cause))
    return sample


def _sum(one: Share, other: Share | None) -> Share:
    if other is None:
        return one
    totals = {
        name: getattr(one, name) + getattr(other, name) for name in ("count", "tokens", "bytes", "carried_tokens")
    }
    return replace(max(one, other, key=lambda share: share.tokens), **totals)


def _requests(run: Run) -> Iterator[tuple[str, Usage]]:
    """Each one's model and usage. Tries that failed are left out, as the provider's doing."""
    for event in decoded(stored(run, e.ModelReplied, e.SummaryMade).order_by("seq")):
        if isinstance(call := event.payload, e.ModelReplied | e.SummaryMade) and call.usage:
            yield call.asked_model if isinstance(call, e.SummaryMade) else run.model, call.usage
