"""Usage as providers report it, and what it costs by a dated price table."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct

MILLION = Decimal(1_000_000)
# Far above any real count, and low enough that a run's totals fit a 64-bit column.
MAX_REPORTED_TOKENS = 10**12


class Usage(Struct, frozen=True, array_like=True):
    """`input_tokens` includes the cached ones, and `output_tokens` the reasoning."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


def read_usage(reported: object) -> Usage | None:
    """Reads a Chat Completions `usage` object; None when it says nothing of the prompt."""
    hits = _count(reported, "prompt_cache_hit_tokens") or _count(reported, "prompt_tokens_details", "cached_tokens")
    prompt = _count(reported, "prompt_tokens") or hits + _count(reported, "prompt_cache_miss_tokens")
    if not prompt:
        return None
    reasoning = _count(reported, "completion_tokens_details", "reasoning_tokens")
    return Usage(prompt, min(hits, prompt), _count(reported, "completion_tokens"), reasoning)


def _count(value: Any, *path: str) -> int:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if type(value) is int and 0 < value <= MAX_REPORTED_TOKENS else 0


class Price(Struct, frozen=True, array_like=True):
    """US dollars for a million tokens."""

    hit: Decimal
    miss: Decimal
    output: Decimal

    def cost(self, usage: Usage) -> Decimal:
        fresh = usage.input_tokens - usage.cached_tokens
        return (usage.cached_tokens * self.hit + fresh * self.miss + usage.output_tokens * self.output) / MILLION

    def surcharge(self, tokens: int) -> Decimal:
        """What input tokens cost more for not being cached."""
        return tokens * (self.miss - self.hit) / MILLION

    def halved(self) -> "Price":
        return Price(self.hit / 2, self.miss / 2, self.output / 2)


# Peak prices by the moment they took effect, oldest first (api-docs.deepseek.com/quick_start/pricing).
PEAK_PRICES: dict[str, list[tuple[datetime, Price]]] = {
    "deepseek-flash": [
        (datetime(2026, 9, 10, tzinfo=UTC), Price(Decimal("0.006"), Decimal("0.30"), Decimal("1.20"))),
    ],
    "deepseek-v4-pro": [
        (datetime(2026, 8, 16, 16, tzinfo=UTC), Price(Decimal("0.044"), Decimal("1.32"), Decimal("3.96"))),
    ],
}
ALIASES = {"deepseek-v4-flash": "deepseek-flash"}
PEAK_HOURS_UTC = frozenset({1, 2, 3, 6, 7, 8, 9})
# Chinese public holidays are off-peak. One that is missing here is overcharged, never undercharged.
HOLIDAYS = frozenset({date(2026, 9, 25), *(date(2026, 10, day) for day in range(1, 8)), date(2027, 1, 1)})


def is_peak(moment: datetime) -> bool:
    utc = moment.astimezone(UTC)
    return utc.weekday() < 5 and utc.hour in PEAK_HOURS_UTC and utc.date() not in HOLIDAYS


def price_at(model: str, moment: datetime) -> Price | None:
    """None means unpriced, which is not the same as free."""
    for since, price in reversed(PEAK_PRICES.get(ALIASES.get(model, model), [])):
        if since <= moment:
            return price if is_peak(moment) else price.halved()
    return None
