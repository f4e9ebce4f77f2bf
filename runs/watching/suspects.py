"""What a rise in cost comes from."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from compaction.prices import Usage
from runs.insights.costs.misses import CAUSES
from runs.watching.samples import Prices, Sample, Share

MOST_SUSPECTS = 3
# One that explains less than this part of what the first does is left out.
_LEAST_SHARE = Decimal("0.2")
_NONE = Share(0, 0, "", 0)
_PREFIX_CAUSES = ("instructions", "tools", "settings", "rewritten")


class Suspect(Struct, frozen=True):
    kind: Literal["tool", "prefix", "cache", "model", "opening", "output"]
    # A tool, a cause of cache misses, or a model.
    name: str
    words: str
    # An estimate of what it adds to the mean cost of a run.
    added_usd: Decimal
    # The event that shows it best.
    run: str | None = None
    event: int | None = None


def suspects(before: Sequence[Sample], now: Sequence[Sample], prices: Prices) -> list[Suspect]:
    """The costliest first."""
    found = sorted(_Rise(before, now, prices).suspects(), key=lambda suspect: -suspect.added_usd)[:MOST_SUSPECTS]
    return [suspect for suspect in found if suspect.added_usd > max(found[0].added_usd, Decimal(0)) * _LEAST_SHARE]


def tool_suspect(before: Sequence[Sample], now: Sequence[Sample], prices: Prices, tool: str) -> Suspect:
    return _Rise(before, now, prices).tool(tool)


class _Rise:
    def __init__(self, before: Sequence[Sample], now: Sequence[Sample], prices: Prices) -> None:
        self._sides, self._now, self._prices = (before, now), now, prices
        self._old_model, self._model = before[0].model, now[0].model
        self._price = prices[self._model]

    def suspects(self) -> Iterator[Suspect]:
        yield from map(self.tool, sorted({tool for sample in self._now for tool in sample.tools}))
        yield from map(self._misses, sorted({cause for sample in self._now for cause in sample.misses}))
        if self._model != self._old_model:
            old = self._prices[self._old_model]
            added = self._means(lambda it: self._price.cost(it.total) - old.cost(it.total))[1]
            yield Suspect("model", self._model, f"The model is {self._model}, and was {self._old_model}.", added)
        change = self._change(lambda it: it.opening_tokens)
        grown = self._rise(lambda it: it.opening_tokens)
        added = grown * (
            self._price.cost(Usage(1)) + self._price.cost(Usage(1, 1)) * self._means(lambda it: it.steps)[1]
        )
        yield Suspect("opening", "", f"Instructions, tools and goal take {change} tokens.", added)
        change = self._change(lambda it: it.total.output_tokens)
        added = self._rise(lambda it: self._price.cost(Usage(output_tokens=it.total.output_tokens)))
        yield Suspect("output", "", f"The model writes {change} tokens a run.", added)

    def tool(self, tool: str) -> Suspect:
        def use(sample: Sample) -> Share:
            return sample.tools.get(tool, _NONE)

        def cost(sample: Sample) -> Decimal:
            entered, carried = use(sample).tokens, use(sample).carried_tokens
            return self._price.cost(Usage(max(carried, entered), max(carried - entered, 0)))

        calls, size = self._change(lambda it: use(it).count), self._change(lambda it: use(it).bytes)
        worst = max(map(use, self._now), key=lambda share: share.tokens)
        words = f"Runaway tool {tool}: a run has {calls} calls of it, which return {size} bytes."
        return Suspect("tool", tool, words, self._rise(cost), worst.run, worst.seq or None)

    def _misses(self, cause: str) -> Suspect:
        def lost(sample: Sample) -> Share:
            return next((share for name, share in sample.misses.items() if name == cause), _NONE)

        is_prefix = cause in _PREFIX_CAUSES
        title = next(words for name, words in CAUSES.items() if name == cause).lower()
        worst = max(map(lost, self._now), key=lambda share: share.tokens)
        words = (
            f"{'Broken prefix' if is_prefix else 'Cache lost'} ({title}): a run pays the fresh price again for"
            f" {self._change(lambda it: lost(it).tokens)} tokens."
        )
        added = self._rise(lambda it: self._price.surcharge(lost(it).tokens))
        return Suspect("prefix" if is_prefix else "cache", cause, words, added, worst.run, worst.seq or None)

    def _means(self, of: Callable[[Sample], Decimal | int]) -> list[Decimal]:
        return [Decimal(sum(map(of, side))) / len(side) for side in self._sides]

    def _rise(self, of: Callable[[Sample], Decimal | int]) -> Decimal:
        before, now = self._means(of)
        return round(now - before, 12)

    def _change(self, of: Callable[[Sample], int]) -> str:
        before, now = (f"{mean:,.{0 if mean >= 100 else 1}f}".removesuffix(".0") for mean in self._means(of))
        return now if before == now else f"{now} (was {before})"
