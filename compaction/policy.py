"""What a policy is given and what it answers. A policy is pure: it stores nothing and calls no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from compaction.gauge import Gauge
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Part, Parts, Reader, Span, joined, render
from compaction.tokens import TokenCounter

Treatment = Literal["verbatim", "summarised", "referenced", "removed"]
Topic = Literal["decisions", "failures", "effects"]
TOPICS: tuple[Topic, ...] = ("decisions", "failures", "effects")


class OverBudget(Exception):
    """No request that this policy may build fits. The message says what is too large."""


@dataclass(frozen=True)
class Output:
    """A tool's result, on its way into the prompt."""

    ref: str
    content: bytes
    # The most that it may take, given how many calls its reply made.
    allowance: int


class Fate(Struct, frozen=True, array_like=True):
    """What a new epoch did with one message of the last."""

    seq: int
    kind: Kind
    treatment: Treatment
    reason: str
    tokens_before: int
    tokens_after: int


class Summary(Struct, frozen=True, array_like=True):
    span: Span
    first_step: int
    last_step: int


@dataclass(frozen=True)
class Facts:
    """The newest entries of the task's state on one topic, newest first, and how many there are in all."""

    total: int
    entries: Sequence[Parts]


@dataclass(frozen=True)
class Context:
    messages: Sequence[Message]
    gauge: Gauge
    budget: int
    # The tokens of a request that has no messages: tool definitions and the provider's framing.
    overhead: int
    rules: Sequence[Span]
    # Those that the current epoch shows, oldest first.
    summaries: Sequence[Summary]
    facts: Callable[[Topic, int], Facts]
    read: Reader
    count: TokenCounter

    def tokens(self, parts: Sequence[Part]) -> int:
        return self.count(render(parts, self.read))

    def message(self, kind: Kind, parts: Sequence[Part]) -> Message:
        return Message(kind, MESSAGE_TOKENS + self.tokens(parts), joined(parts))


@dataclass(frozen=True)
class SummaryRequest:
    """Sent after the first `prefix` messages of the current prompt, so that the cache still serves them."""

    prefix: int
    ask: Message
    first_step: int
    last_step: int


@dataclass(frozen=True)
class Plan:
    # The first message that stays; the history before it leaves the prompt.
    cut: int
    summary: SummaryRequest | None = None


@dataclass(frozen=True)
class Epoch:
    messages: Sequence[Message]
    fates: Sequence[Fate]
    summaries: Sequence[Summary] = ()


class Policy:
    """Keeps everything, and gives up at the budget. Other policies override what they do otherwise."""

    # Whether the agent gets the built-in tools that reach what has left its prompt.
    offers_memory = False

    def admit(self, output: Output, count: TokenCounter) -> Parts | None:
        """What the prompt shows of a result; None for all of it."""
        return None

    def plan(self, context: Context) -> Plan | None:
        """None while the prompt can go on growing."""
        if context.gauge.at_most(context.budget) > context.budget:
            raise OverBudget(
                f"The prompt has reached about {context.gauge.tokens:,} tokens, against a budget of"
                f" {context.budget:,}, and this policy keeps everything."
            )
        return None

    def rebuild(self, context: Context, plan: Plan, summary: Summary | None) -> Epoch:
        """`summary` is None when none was asked for, or the summariser gave nothing of use."""
        raise NotImplementedError


def result_allowance(budget: int, calls: int) -> int:
    """The results of one reply share three tenths of the budget; a single one takes an eighth at most."""
    return max(min(2000, budget // 8, budget * 3 // 10 // max(calls, 1)), 60)
