"""What each tool's results cost: once when they enter the prompt, and again in each request that carries them."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from compaction.messages import Message, total_tokens
from compaction.prices import Usage
from runs.insights.costs.charges import ZERO, Charge
from runs.record import events as e
from runs.record.prompts import message_of

# What a result could be trimmed to. It is about what `structured` shows of one at its default budget.
TRIMMED_TOKENS = 1000


class ToolUse(Struct, omit_defaults=True):
    calls: int = 0
    # Its results that are errors, and its tries that ended with none.
    failures: int = 0
    bytes: int = 0
    # Estimates: those that entered the prompt, those of them past `TRIMMED_TOKENS`, and their sum over all requests.
    tokens: int = 0
    trimmable_tokens: int = 0
    carried_tokens: int = 0
    usd: Decimal = ZERO
    # The event of its largest result, and that result's bytes.
    largest: tuple[int, int] = (0, 0)


class Carrying:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.tools: dict[str, ToolUse] = {}
        self._restart(messages, total_tokens(messages))
        self._new: Counter[str] = Counter()

    def _restart(self, messages: Sequence[Message], tokens: int) -> None:
        self._held, self._estimated = Counter[str](), tokens
        for message in messages:
            if message.kind == "result":
                self._held[message.tool] += message.tokens

    def follow(self, event: e.Event) -> None:
        if isinstance(payload := event.payload, e.EpochStarted):
            self._restart(payload.messages, payload.tokens)
        elif isinstance(payload, e.CallInterrupted):
            self.tools.setdefault(payload.tool, ToolUse()).failures += 1
        elif message := message_of(event):
            self._estimated += message.tokens
            if isinstance(payload, e.ToolResult):
                self._enter(event.seq, payload)

    def _enter(self, seq: int, result: e.ToolResult) -> None:
        use = self.tools.setdefault(result.tool, ToolUse())
        use.calls, use.bytes, use.tokens = use.calls + 1, use.bytes + result.size, use.tokens + result.tokens
        use.failures += result.outcome != "ok"
        use.trimmable_tokens += max(result.tokens - TRIMMED_TOKENS, 0)
        if result.size >= use.largest[1]:
            use.largest = (seq, result.size)
        self._held[result.tool] += result.tokens
        self._new[result.tool] += result.tokens

    def bill(self, charge: Charge) -> None:
        """Call before following the reply. What is new pays the fresh price, and the rest shares what is left."""
        usage, price = charge.usage, charge.price
        scale = usage.input_tokens / max(self._estimated, 1)
        new = {tool: round(min(tokens, self._held[tool]) * scale) for tool, tokens in self._new.items()}
        fresh = min(sum(new.values()), charge.fresh_tokens)
        old = Usage(usage.input_tokens - fresh, usage.cached_tokens)
        for tool, held in self._held.items():
            use, tokens = self.tools.setdefault(tool, ToolUse()), round(held * scale)
            use.carried_tokens += tokens
            if price:
                first = new.get(tool, 0) * fresh // max(sum(new.values()), 1)
                again = price.cost(old) * (tokens - first) / max(old.input_tokens, 1)
                use.usd += round(price.cost(Usage(first)) + again, 12)
        self._new.clear()
