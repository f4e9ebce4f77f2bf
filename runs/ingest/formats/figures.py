"""Token counts and costs, as other agents write them."""

from decimal import Decimal
from typing import Any

from compaction.prices import MAX_REPORTED_TOKENS, Usage, read_usage
from runs.ingest.fields import dig, with_numbers
from runs.ingest.notes import Notes

# Far above any real run, and low enough for a money column.
MAX_COST_USD = 1_000_000


def whole(value: object) -> int:
    number = with_numbers(value)
    return number if type(number) is int and 0 < number <= MAX_REPORTED_TOKENS else 0


def counted(prompt: object, output: object, cached: object = 0, reasoning: object = 0) -> Usage | None:
    """`prompt` includes the cached tokens."""
    tokens = whole(prompt)
    return Usage(tokens, min(whole(cached), tokens), whole(output), whole(reasoning)) if tokens else None


def anthropic_usage(usage: object) -> Usage | None:
    """Its `input_tokens` leaves out what was read from the cache and what was written to it."""
    parts = [whole(dig(usage, f"{kind}input_tokens")) for kind in ("", "cache_creation_", "cache_read_")]
    return counted(sum(parts), dig(usage, "output_tokens"), parts[-1])


def reported_usage(reported: object, place: str, notes: Notes) -> Usage | None:
    usage = read_usage(with_numbers(reported))
    if usage is None and isinstance(reported, dict) and any(reported.values()):
        notes.add(place, "usage without a count in prompt_tokens was ignored")
    return usage


def cost(value: Any) -> Decimal | None:
    """Agents write zero for replays and for models that they have no price for."""
    return Decimal(f"{value:.12g}") if type(value) in (int, float) and 0 < value <= MAX_COST_USD else None
