"""Cost against retention, and the links from a replay's losses."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse

from compaction.replay import Tally
from compaction.replay.tally import SUBJECTS, Absence
from runs.insights.replays.comparing import Outcome, Variant
from runs.models import Run

register = template.Library()

_HEIGHT = 240
_LINE = 16
# How near two points are, in percent of the width, when their names would meet.
_NEAR = 14


@register.filter
def percent(part: int, whole: int) -> str:
    """Rounded down, so that only all of it is 100%."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "–"


@register.filter
def retention(tally: Tally) -> list[tuple[int, int]]:
    found = tally.found()
    return [(count, sum(found)) for count in found]


@register.filter
def by_subject(tally: Tally) -> list[tuple[int, int, int, int]]:
    return [(*tally.found(subject), sum(tally.found(subject))) for subject in SUBJECTS]


@register.simple_tag
def why_url(run: Run, absence: Absence, variant: Variant, effects: Sequence[str]) -> str:
    query = {"fact": absence.words, "step": absence.step, "policy": variant.policy, "budget": variant.budget}
    query |= {"model": variant.model, "off_peak": "on" * variant.off_peak, "effect": " ".join(effects)}
    return f"{reverse('why', args=[run.uid])}?{urlencode({name: value for name, value in query.items() if value})}"


@register.inclusion_tag("lab/scatter.html")
def scatter(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    shown = [(n, one) for n, one in enumerate(outcomes, 1) if not one.problem and any(one.tally.found())]
    if not shown:
        return {}
    costs = [one.total_usd for _, one in shown]
    cheapest, dearest = min(costs) * Decimal("0.9"), max(costs) * Decimal("1.05") or Decimal(1)
    shares = {n: [100 * count / sum(one.tally.found()) for count in one.tally.found()] for n, one in shown}
    lowest = next(low for low in (96, 92, 80, 60, 0) if low <= min(share[0] for share in shares.values()))

    def height(share: float) -> int:
        return round(_HEIGHT * (100 - share) / (100 - lowest))

    span = dearest - cheapest
    places = {n: (float(100 * (one.total_usd - cheapest) / span), height(shares[n][0])) for n, one in shown}
    points = []
    for number, outcome in shown:
        (x, y), (present, near, _) = places[number], shares[number]
        crowded = any(
            abs(left - x) < _NEAR and abs(top - y) < _LINE for n, (left, top) in places.items() if n != number
        )
        reach_y = height(present + near) if near else None
        place = {"x": f"{x:.2f}%", "y": y, "reach_y": reach_y, "named": not crowded, "on_left": x > 60}
        points.append({"number": number, "outcome": outcome, **place})
    return {
        "points": points,
        "height": _HEIGHT,
        "levels": [(f"{share:g}%", height(share)) for share in (100 - n * (100 - lowest) / 4 for n in range(5))],
        "ticks": [
            (cheapest + span * n / 2, f"{50 * n}%", anchor) for n, anchor in enumerate(("start", "middle", "end"))
        ],
    }
