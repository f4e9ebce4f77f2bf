"""A run as a replay needs it: what happened, in order, without what its policy did."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from compaction.messages import Message
from compaction.policy import Moment, Policy, Summary, Task
from compaction.prices import Price, Usage
from compaction.tokens import TokenCounter


@dataclass(frozen=True)
class Head:
    """All of a request but its messages: what identifies that to the cache, and its estimated tokens."""

    key: Hashable
    tokens: int


@dataclass(frozen=True)
class Sent:
    """A request as it really went. Its messages are the first `length` of `prompt`."""

    head: Head
    prompt: Sequence[Message]
    length: int
    # None unless the provider reported it.
    usage: Usage | None
    # A transcript may lack part of each request, such as its tools. Only the growth between two then tells anything.
    is_exact: bool = True


@dataclass(frozen=True)
class Opened:
    """An epoch that no policy wrote. It turned `before` into `messages`, having gone back to the event `back_to`."""

    head: Callable[[Policy], Head]
    messages: Sequence[Message] = ()
    summaries: Sequence[Summary] = ()
    before: Sequence[Message] = ()
    back_to: int | None = None
    seq: int = 0


@dataclass(frozen=True)
class Said:
    message: Message
    # For what a fork inherits, which its first epoch has dealt with already.
    in_prompt: bool = True


@dataclass(frozen=True)
class Returned:
    """`message` has the whole result, though not its tokens. `shown` gives what a policy makes of it, at a budget."""

    message: Message
    shown: Callable[[Policy, int], Message]
    arguments: str = ""
    is_effect: bool = False


@dataclass(frozen=True)
class Ruled:
    text: str
    stands: bool = True


@dataclass(frozen=True)
class Due:
    """The policy's turn, after the event `seq`. `task` is the task's state then, worded for a budget."""

    seq: int
    task: Callable[[int], Task]
    moment: Moment
    budget: int
    corrections: Sequence[Summary] = ()


@dataclass(frozen=True)
class Summarised:
    """A summary that a model really wrote, or None if it failed. A replay that asks the same gets the same."""

    sent: Sent
    summary: Summary | None
    price: Price | None


@dataclass(frozen=True)
class Asked:
    reply: Message
    price: Price | None = None
    sent: Sent | None = None


Beat = Opened | Said | Returned | Ruled | Due | Summarised | Asked


class Script(Protocol):
    # How the run's policy estimates.
    count: TokenCounter
    # Set when another model than the agent's makes the summaries, and so has a cache of its own.
    summary_price: Price | None

    def read(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None: ...

    def beats(self, budget: int | None) -> Iterator[Beat]:
        """The same at each call."""
