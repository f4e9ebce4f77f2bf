"""What one request cost, in parts that add up to its bill."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from compaction.prices import Price, Usage
from runs.insights.costs.misses import Miss

Kind = Literal[
    "fresh_input", "cached_input", "output", "summaries", "retrieval", "retries", "cache_lost", "redone", "unitemised"
]
KINDS: dict[Kind, str] = {
    "fresh_input": "Fresh input",
    "cached_input": "Cached input",
    "output": "Output",
    "summaries": "Summary calls",
    "retrieval": "Retrieval",
    "retries": "Retries",
    "cache_lost": "Cache lost",
    "redone": "Work redone",
    "unitemised": "Not itemised",
}
# Amounts in different books are never added up: only the first was paid through this server.
Book = Literal["real", "stand_in", "imported"]
BOOKS: dict[Book, str] = {"real": "Spent here", "stand_in": "Stand-in model", "imported": "Imported and traced"}
_ORDINARY: tuple[Kind, ...] = ("fresh_input", "cached_input", "output")
ZERO = Decimal(0)


@dataclass
class Charge:
    seq: int
    step: int
    at_ms: int
    # Of the event.
    kind: str
    model: str
    book: Book
    usage: Usage = field(default_factory=Usage)
    price: Price | None = None
    requests: int = 1
    estimated: bool = False
    unpriced: bool = False
    # Its cost is not known apart from the total that its file gives.
    in_total: bool = False
    amounts: dict[Kind, Decimal] = field(default_factory=dict)
    miss: Miss | None = None
    # What the record grew by from this request to the next.
    stored_bytes: int = 0

    @property
    def cost_usd(self) -> Decimal | None:
        return None if self.unpriced else sum(self.amounts.values(), ZERO)

    @property
    def fresh_tokens(self) -> int:
        return self.usage.input_tokens - self.usage.cached_tokens

    def itemise(self, price: Price, retrieved_tokens: int) -> None:
        """Tokens that should have been cached count as cached, and what they cost beyond that as lost."""
        lost = self.miss.tokens if self.miss else 0
        retrieved = min(retrieved_tokens, self.fresh_tokens - lost)
        cached = self.usage.cached_tokens + lost
        self.amounts = {
            "fresh_input": price.cost(Usage(self.fresh_tokens - lost - retrieved)),
            "cached_input": price.cost(Usage(cached, cached)),
            "output": price.cost(Usage(output_tokens=self.usage.output_tokens)),
            "retrieval": price.cost(Usage(retrieved)),
            "cache_lost": price.surcharge(lost),
        }

    def put_down_to(self, kind: Kind) -> None:
        """For a step that was made only for that reason."""
        if self.price:
            self.amounts[kind] = sum((self.amounts.pop(one, ZERO) for one in (kind, *_ORDINARY)), ZERO)
