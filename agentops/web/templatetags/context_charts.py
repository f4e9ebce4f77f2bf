"""The geometry of the context charts. Widths are in percent, so bars stretch with the page and text does not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django import template

from runs.record.events import PROMPT_PARTS
from runs.views.fates import FateTable
from runs.views.sizes import PART_NAMES, Sizes, StepSize

register = template.Library()

_HEIGHTS = {"kind": 220, "cache": 130}
_CACHE_NAMES = {"cached": "Cached", "fresh": "Fresh", "unreported": "Estimated; cache use unknown"}
# So that the first few bars do not stretch across the whole chart.
_LEAST_SLOTS = 30
# A budget further than this above the largest request would flatten the bars, so it is named and not drawn.
_MOST_HEADROOM = 3


@dataclass(frozen=True)
class _Block:
    series: str
    start: str
    length: str


@dataclass(frozen=True)
class _Bar:
    step: StepSize
    x: str
    blocks: list[_Block]
    title: str


@register.inclusion_tag("runs/parts/size_chart.html")
def size_chart(run_url: str, sizes: Sizes, split: str) -> dict[str, Any]:
    """`split` is `kind` or `cache`."""
    steps, height = sizes.steps, _HEIGHTS[split]
    first, slots = steps[0].step, max(len(steps), _LEAST_SLOTS)
    peak, budget = max(step.tokens for step in steps), max(step.budget for step in steps)
    top = max(peak, budget if budget <= peak * _MOST_HEADROOM else 0, 1) * 1.08

    def across(count: float) -> str:
        return f"{count * 100 / slots:.2f}%"

    def level(tokens: int) -> str:
        return f"{height - tokens * height / top:.1f}"

    names = PART_NAMES | _CACHE_NAMES
    bars, used = [], set()
    for step in steps:
        amounts = [(series, tokens) for series, tokens in _split(step, split) if tokens]
        used |= {series for series, _ in amounts}
        lines = [
            f"Step {step.step:,}: {step.tokens:,} tokens{', left behind' * step.left_behind}",
            *(f"{names[s]}: {n:,}" for s, n in amounts[::-1]),
        ]
        bars.append(_Bar(step, across(step.step - first), _stacked(amounts, height / top), "\n".join(lines)))
    budgets = [list(same) for _, same in groupby(steps, lambda step: step.budget)]
    every = _round_interval(slots / 8)
    return {
        "run_url": run_url,
        "split": split,
        "height": height,
        "slot": across(1),
        "bars": bars,
        "peak": peak,
        "legend": [(series, name) for series, name in names.items() if series in used],
        "levels": [(tokens, level(tokens)) for tokens in range(0, int(top) + 1, _round_interval(top * 28 / height))],
        "ticks": [(step.step, across(step.step - first + 0.5)) for step in steps if step.step % every == 0],
        "budgets": [
            (
                same[0].budget,
                across(same[0].step - first),
                across(slots if same is budgets[-1] else same[-1].step - first + 1),
                level(same[0].budget),
            )
            for same in budgets
            if 0 < same[0].budget <= top
        ],
        "distant_budget": budget if budget > top else 0,
        "bands": [
            (stage, across(stage.steps[0].step - first), across(len(stage.steps)))
            for stage in sizes.stages
            if sizes.has_stages
        ],
        "compacted": any(step.compaction for step in steps),
        "reopened": sizes.has_reopenings,
    }


def _split(step: StepSize, split: str) -> Iterable[tuple[str, int]]:
    if split == "kind" and step.parts:
        return zip(PROMPT_PARTS, step.parts, strict=False)
    if step.cached is None:
        return [("unreported", step.tokens)]
    return [("cached", step.cached), ("fresh", step.tokens - step.cached)]


def _stacked(amounts: Sequence[tuple[str, int]], scale: float) -> list[_Block]:
    blocks, below = [], 0
    for series, tokens in amounts:
        blocks.append(_Block(series, f"{below * scale:.1f}", f"{tokens * scale:.1f}"))
        below += tokens
    return blocks


def _round_interval(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is at least this."""
    power: int = 10 ** (len(str(int(least))) - 1)
    return next(size * power for size in (1, 2, 5, 10) if size * power >= least)


@register.inclusion_tag("runs/parts/before_after.html")
def before_and_after(table: FateTable) -> dict[str, Any]:
    """Two bars on one scale, split by what became of the tokens."""
    before = [(share.name, share.before) for share in table.shares if share.before]
    after = [(share.name, share.after) for share in table.shares if share.after]
    scale = 100 / max(sum(tokens for _, tokens in before), sum(tokens for _, tokens in after), 1)
    bars = [
        ("Before", table.tokens_before, _stacked(before, scale)),
        ("After", table.tokens_after, _stacked(after, scale)),
    ]
    return {"bars": bars, "shares": table.shares}
