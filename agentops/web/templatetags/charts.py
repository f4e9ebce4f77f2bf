from dataclasses import dataclass
from typing import Any

from django import template

from compaction.prices import Usage
from runs.models import Run

register = template.Library()

_HEIGHT = 36
_PITCH = 4
# So that the first few bars do not stretch across the whole chart.
_LEAST_SLOTS = 40


@dataclass(frozen=True)
class _Bar:
    x: int
    whole: int
    cached: int


@register.inclusion_tag("runs/parts/chart.html")
def prompt_chart(run: Run, usages: list[Usage], estimated: bool) -> dict[str, Any]:
    """A bar for each step's prompt, with the part that the cache served."""
    peak = max((usage.input_tokens for usage in usages), default=0)
    scale = _HEIGHT / (peak or 1)
    bars = [
        _Bar(place * _PITCH + _PITCH // 2, round(usage.input_tokens * scale), round(usage.cached_tokens * scale))
        for place, usage in enumerate(usages)
    ]
    return {
        "run": run,
        "steps": len(bars),
        "peak": peak,
        "estimated": estimated,
        "width": max(len(bars), _LEAST_SLOTS) * _PITCH,
        "thickness": _PITCH - 1,
        "height": _HEIGHT,
        "cached": "".join(f"M{bar.x} {_HEIGHT}v-{bar.cached}" for bar in bars),
        "fresh": "".join(f"M{bar.x} {_HEIGHT - bar.cached}V{_HEIGHT - bar.whole}" for bar in bars),
    }
