"""The sticky slot: rules are in every request word for word, so their size is limited when they are added."""

from collections.abc import Sequence

from compaction.tokens import TokenCounter

RULES_TOKENS = 500


def tokens_of(rules: Sequence[str], count: TokenCounter) -> int:
    return sum(count(rule) + 2 for rule in rules)


def require_room_for(rules: Sequence[str], slot: int, count: TokenCounter) -> None:
    """Raises ValueError. A rule is never cut to fit: half a rule can mean its opposite."""
    if (tokens := tokens_of(rules, count)) > slot:
        raise ValueError(f"the rules would take about {tokens:,} tokens, and their slot (rules_tokens) holds {slot:,}")
