"""What a policy is given and what it answers. A policy is pure: it stores nothing and calls no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from msgspec import Struct

from compaction.gauge import Gauge
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Part, Parts, Reader, Span, joined, render
from compaction.prices import Price
from compaction.tokens import TokenCounter

Treatment = Literal["verbatim", "summarised", "referenced", "removed"]
# `commands` are completed calls that may be repeated, such as file writes; `effects` are those that may not.
Topic = Literal[
    "decisions",
    "effects",
    "failures",
    "notes",
    "milestones",
    "commands",
    "exceptions",
    "subtasks",
    "findings",
    "deliverable",
]
# Those that every task has.
TOPICS: tuple[Topic, ...] = ("decisions", "effects", "failures", "notes", "milestones", "commands")


class OverBudget(Exception):
    """No request that this policy may build fits. The message says what is too large."""


class Options(Struct, frozen=True, kw_only=True):
    # For `structured`: the largest result that enters the prompt whole; by default it follows from the budget.
    whole_result_tokens: int | None = None
    # For `mask`: how many of the latest results stay.
    keep_results: int = 10
    # For `summarize`: the size of history at which it starts, if that is less than the budget allows.
    summarize_at_tokens: int | None = None
    summarize_at_characters: int | None = None
    # The largest request that the summariser takes, if that is less than the budget.
    summary_window_tokens: int | None = None


@dataclass(frozen=True)
class Output:
    """A tool's result, on its way into the prompt."""

    ref: str
    content: bytes
    budget: int
    # How many results its reply will get.
    siblings: int = 1
    media_type: str = "text/plain"
    # JSON paths that the tool wants shown, however large the result.
    fields: Sequence[str] = ()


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
    # Identifiers and numbers in it that its sources lack.
    unsupported: tuple[Span, ...] = ()
    corrected: bool = False


def with_corrections(shown: Sequence[Summary], corrections: Sequence[Summary]) -> list[Summary]:
    """A person's text takes the place of the summary of those steps, or stands in for one that failed or has left."""
    fixes = {(fix.first_step, fix.last_step): fix for fix in corrections}
    kept = [summary for summary in shown if (summary.first_step, summary.last_step) not in fixes]
    return sorted([*kept, *fixes.values()], key=lambda summary: summary.first_step)


@dataclass(frozen=True)
class Fact:
    # The evidence that it is about.
    ref: str
    parts: Parts


@dataclass(frozen=True)
class Facts:
    """The newest entries of the task's state on one topic, newest first, and how many there are in all."""

    total: int
    entries: Sequence[Fact]


class Task(Protocol):
    """The state of the work, which comes from the record and never from a summary."""

    def instructions(self) -> Parts: ...

    def rules(self) -> Sequence[Span]: ...

    def goal(self) -> Parts: ...

    def milestone(self) -> Parts:
        """The latest one; empty if there is none."""

    def pending(self) -> str:
        """What the latest milestone says remains to be done."""

    def pins(self) -> Sequence[Span]:
        """Oldest first."""

    def topics(self) -> Sequence[Topic]:
        """Those on which it may have facts."""

    def facts(self, topic: Topic, limit: int, skip: int = 0) -> Facts: ...


@dataclass(frozen=True)
class Moment:
    """What the record says of now, for choosing when to compact."""

    # The first event of the current epoch.
    epoch: int = 0
    price: Price | None = None
    phase_ended: bool = False
    # The time since the last request, as recorded.
    idle_seconds: float = 0
    # A person has asked for a compaction, or one is half done.
    forced: bool = False


@dataclass(frozen=True)
class Context:
    messages: Sequence[Message]
    gauge: Gauge
    budget: int
    # The tokens of a request that has no messages: tool definitions and the provider's framing.
    overhead: int
    # Those that the current epoch shows, oldest first.
    summaries: Sequence[Summary]
    task: Task
    moment: Moment
    read: Reader
    count: TokenCounter

    def text(self, parts: Sequence[Part]) -> str:
        return render(parts, self.read)

    def tokens(self, parts: Sequence[Part]) -> int:
        return self.count(self.text(parts))

    def message(self, kind: Kind, parts: Sequence[Part]) -> Message:
        return Message(kind, MESSAGE_TOKENS + self.tokens(parts), joined(parts))

    def overflows(self, reserve: int = 0) -> bool:
        return self.gauge.at_most(self.budget) + reserve > self.budget


@dataclass(frozen=True)
class SummaryRequest:
    """The first `prefix` messages of the current prompt, which the cache still serves, then `carried` and `ask`."""

    prefix: int
    ask: Message
    first_step: int
    last_step: int
    carried: tuple[Message, ...] = ()

    def messages(self, prompt: Sequence[Message]) -> list[Message]:
        return [*prompt[: self.prefix], *self.carried, self.ask]


@dataclass(frozen=True)
class Plan:
    cause: str
    # The first message that stays; the history before it leaves the prompt.
    cut: int
    summaries: Sequence[SummaryRequest] = ()


@dataclass(frozen=True)
class Epoch:
    messages: Sequence[Message]
    fates: Sequence[Fate]
    summaries: Sequence[Summary] = ()


class Policy:
    """`full`: keeps everything, and gives up at the budget. Other policies override what they do otherwise."""

    # Whether the agent gets the built-in tools that reach what has left its prompt.
    offers_memory = False

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()

    def admit(self, output: Output, count: TokenCounter) -> Parts | None:
        """What the prompt shows of a result; None for all of it."""
        return None

    def plan(self, context: Context) -> Plan | None:
        """None while the prompt can go on growing."""
        if context.overflows():
            raise OverBudget(
                f"The prompt has reached about {context.gauge.tokens:,} tokens, against a budget of"
                f" {context.budget:,}, and this policy keeps everything."
            )
        return None

    def notice(self, context: Context) -> str | None:
        """Words to append to the prompt before the next request, when there is no plan."""
        return None

    def rebuild(self, context: Context, plan: Plan, summaries: Sequence[Summary]) -> Epoch:
        """`summaries` leaves out those that were asked for and failed."""
        raise NotImplementedError
