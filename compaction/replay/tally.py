"""What a replay finds."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from compaction.prices import Usage

Subject = Literal["value", "rule", "error", "effect"]
SUBJECTS: tuple[Subject, ...] = ("value", "rule", "error", "effect")
Whereabouts = Literal["present", "one_read_away", "lost"]


@dataclass(frozen=True)
class Absence:
    """Words that the request of a step lacked."""

    subject: Subject
    words: str
    step: int
    where: Whereabouts


@dataclass(kw_only=True)
class Tally:
    usage: Usage = field(default_factory=Usage)
    cost_usd: Decimal = Decimal(0)
    peak_tokens: int = 0
    steps: int = 0
    compactions: int = 0
    # Of its steps, those whose request was the one that the record has.
    same_requests: int = 0
    # Cached tokens that the record has for such requests, and that only other runs can have left in the cache.
    borrowed_tokens: int = 0
    # Summaries that no model wrote.
    stand_ins: int = 0
    probes: Counter[tuple[Subject, Whereabouts]] = field(default_factory=Counter)
    absences: list[Absence] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        """Without the absences, which belong to one run."""
        totals: dict[str, Any] = {name: value + getattr(other, name) for name, value in vars(self).items()}
        totals.update(peak_tokens=max(self.peak_tokens, other.peak_tokens), absences=[])
        return Tally(**totals)

    def found(self, *subjects: Subject) -> tuple[int, int, int]:
        """How many probes found their words in the prompt, one read away, and nowhere."""

        def count(where: Whereabouts) -> int:
            return sum(self.probes[subject, where] for subject in subjects or SUBJECTS)

        return count("present"), count("one_read_away"), count("lost")
