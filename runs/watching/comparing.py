"""A result against the accepted one, at equal prices."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from msgspec import Struct

from runs.agents.definition import BUILTIN_TOOL_NAMES
from runs.evaluating.intervals import percentile
from runs.watching.samples import Prices, Sample
from runs.watching.suspects import Suspect, suspects, tool_suspect

# A tool has run away when its output has grown by both.
RUNAWAY_FACTOR, RUNAWAY_BYTES = 5, 20_000


class Spread(Struct, frozen=True):
    p50: Decimal
    p95: Decimal


class Figures(Struct, frozen=True):
    runs: int
    cost_usd: Spread
    tokens: Spread
    steps: Spread
    # Its bad end is the low one, so p95 is the rate that 95% of runs reach.
    cache_hit_rate: Spread
    pass_rate: Decimal


class Comparison(Struct, frozen=True):
    now: Figures
    # The number of the accepted check, and its figures on the same tasks and repeats.
    against: int | None = None
    accepted: Figures | None = None
    # Each limit that was passed, in words.
    regressions: list[str] = []
    suspects: list[Suspect] = []


def figures(samples: Sequence[Sample], prices: Prices) -> Figures:
    def spread(of: Callable[[Sample], Decimal | int], worst_is_low: bool = False) -> Spread:
        ordered = sorted((Decimal(of(sample)) for sample in samples), reverse=worst_is_low)
        return Spread(percentile(ordered, 50), percentile(ordered, 95))

    return Figures(
        len(samples),
        spread(lambda it: it.cost(prices)),
        spread(lambda it: it.total.input_tokens + it.total.output_tokens),
        spread(lambda it: it.steps),
        spread(lambda it: round(Decimal(it.total.cached_tokens) / max(it.total.input_tokens, 1), 4), True),
        round(Decimal(sum(sample.passed for sample in samples)) / len(samples), 4),
    )


def _volume(samples: Sequence[Sample], tool: str) -> int:
    return percentile(sorted(sample.tools[tool].bytes if tool in sample.tools else 0 for sample in samples), 95)


def compare(
    accepted: Sequence[Sample], samples: Sequence[Sample], prices: Prices, against: int, tolerance: int, pass_drop: int
) -> Comparison:
    """A check that was cut short is held against the same part of the accepted one."""
    done = {(sample.task, sample.repeat) for sample in samples}
    accepted = [sample for sample in accepted if (sample.task, sample.repeat) in done]
    before, now = figures(accepted, prices), figures(samples, prices)
    regressions, found = [], []
    old, new = before.cost_usd.p95, now.cost_usd.p95
    if new * 100 > old * (100 + tolerance):
        by = f" by {new / old - 1:,.0%}" if old else ""
        regressions.append(f"The p95 of cost rose{by}, from ${old:.6f} to ${new:.6f}; {tolerance}% is allowed.")
        found = suspects(accepted, samples, prices)
    # A policy that trims results hides a runaway tool from the bill, and the agent then sees a part of them.
    for tool in sorted({tool for sample in samples for tool in sample.tools}):
        was, size = (_volume(side, tool) for side in (accepted, samples))
        if size >= max(was * RUNAWAY_FACTOR, was + RUNAWAY_BYTES) and tool not in BUILTIN_TOOL_NAMES:
            regressions.append(f"The p95 of what {tool} returns in a run rose from {was:,} to {size:,} bytes.")
            if not any(suspect.kind == "tool" and suspect.name == tool for suspect in found):
                found.append(tool_suspect(accepted, samples, prices, tool))
    # A version that gives up at once is cheap.
    lost = sum(sample.passed for sample in accepted) - sum(sample.passed for sample in samples)
    if lost * 100 > pass_drop * len(samples):
        regressions.append(
            f"The pass rate fell from {before.pass_rate:.0%} to {now.pass_rate:.0%}; {pass_drop} points are allowed."
        )
    return Comparison(now, against, before, regressions, found)
