"""How large the next request is: what the provider measured last, plus an estimate of what came since."""

import math

from msgspec import Struct

# A server that reports less than this share of our estimate is not counting the whole prompt.
_LOWEST_CREDIBLE_RATIO = 0.35
_HIGHEST_RATIO = 4.0
# Text that nobody has measured may be denser than it looks; the allowance for that is capped by the budget.
_DOUBT = 0.6
_MOST_DOUBT_OF_BUDGET = 0.15


class Gauge(Struct, omit_defaults=True):
    estimated: int = 0
    # The provider's count of the latest request in this epoch, and our estimate of that same request.
    measured: int = 0
    estimated_then: int = 0
    # Measured over estimated tokens; it outlives the epoch.
    ratio: float = 1.0

    def start_epoch(self, estimated: int) -> None:
        self.estimated, self.measured, self.estimated_then = estimated, 0, 0

    def add(self, tokens: int) -> None:
        self.estimated += tokens

    def measure(self, input_tokens: int) -> None:
        self.measured = max(input_tokens, math.ceil(self.estimated * _LOWEST_CREDIBLE_RATIO))
        self.estimated_then = self.estimated
        self.ratio = round(min(self.measured / max(self.estimated, 1), _HIGHEST_RATIO), 3)

    @property
    def scale(self) -> float:
        """What to multiply an estimate by. Never below 1: the next text may be denser than the last."""
        return max(self.ratio, 1.0)

    @property
    def tokens(self) -> int:
        return self.measured + math.ceil((self.estimated - self.estimated_then) * self.scale)

    @property
    def calibrated(self) -> int:
        """The likeliest size, for people to read; `tokens` errs on the high side."""
        return round(self.estimated * self.ratio)

    def at_most(self, budget: int) -> int:
        """The size with a margin for the part that is only estimated."""
        return self.tokens + math.ceil(min((self.tokens - self.measured) * _DOUBT, budget * _MOST_DOUBT_OF_BUDGET))
