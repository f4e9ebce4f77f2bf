"""Figures with 95% intervals."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

Number = TypeVar("Number")
_Z = 1.959964
# Student's t at 97.5%, for 1 to 10 degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


@dataclass(frozen=True)
class Estimate:
    value: float
    # None when one run is all there is.
    low: float | None
    high: float | None


def _wilson(outcomes: Sequence[bool]) -> tuple[float, float, float]:
    n, share = len(outcomes), sum(outcomes) / len(outcomes)
    centre, scale = share + _Z**2 / (2 * n), 1 + _Z**2 / n
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    return share, (centre - reach) / scale if share else 0.0, (centre + reach) / scale if share < 1 else 1.0


def rate(outcomes: Sequence[bool]) -> Estimate:
    """Wilson's score interval."""
    return Estimate(*_wilson(outcomes))


def rate_difference(ours: Sequence[bool], theirs: Sequence[bool]) -> Estimate:
    """Newcombe's interval, made from the two Wilson intervals."""
    (a, a_low, a_high), (b, b_low, b_high) = _wilson(ours), _wilson(theirs)
    return Estimate(a - b, a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low))


def mean(values: Sequence[float], lowest: float = -math.inf) -> Estimate:
    """Student's t interval."""
    centre, freedom = statistics.fmean(values), len(values) - 1
    if not freedom:
        return Estimate(centre, None, None)
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.4 / freedom + 3 / freedom**2
    reach = t * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(centre, max(centre - reach, lowest), centre + reach)


def percentile(ordered: Sequence[Number], percent: int) -> Number:
    """By nearest rank, so it is a value that some run had."""
    return ordered[-(-len(ordered) * percent // 100) - 1]
