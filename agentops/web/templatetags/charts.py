from dataclasses import dataclass
from typing import Any

from django import template

from compaction.prices import Usage

register = template.Library()

_HEIGHT = 36
_WIDTH = 320
_MOST_PITCH = 10


@dataclass(frozen=True)
class _Bar:
    x: int
    whole: int
    cached: int


@register.inclusion_tag("runs/parts/chart.html")
def prompt_chart(usage_by_step: list[tuple[int, Usage]]) -> dict[str, Any]:
    """A bar for each step's prompt, with the part that the cache served."""
    peak = max((usage.input_tokens for _, usage in usage_by_step), default=0)
    scale = _HEIGHT / (peak or 1)
    pitch = min(_WIDTH // max(len(usage_by_step), 1), _MOST_PITCH)
    bars = [
        _Bar(place * pitch + pitch // 2, round(usage.input_tokens * scale), round(usage.cached_tokens * scale))
        for place, (_, usage) in enumerate(usage_by_step)
    ]
    return {
        "steps": len(bars),
        "peak": peak,
        "width": _WIDTH,
        "thickness": pitch - 1,
        "height": _HEIGHT,
        "cached": "".join(f"M{bar.x} {_HEIGHT}v-{bar.cached}" for bar in bars),
        "fresh": "".join(f"M{bar.x} {_HEIGHT - bar.cached}V{_HEIGHT - bar.whole}" for bar in bars),
    }
