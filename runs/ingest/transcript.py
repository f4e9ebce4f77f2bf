"""What every transcript reader produces, whatever the file's format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from compaction.prices import Usage


@dataclass(frozen=True)
class Said:
    role: Literal["system", "user"]
    text: str


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    content: str
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage | None = None
    model: str | None = None


@dataclass(frozen=True)
class Result:
    text: str
    # The position of its call in the latest reply; None when the file holds no such call.
    call: int | None
    failed: bool = False


@dataclass(frozen=True)
class Compacted:
    """The other agent rewrote its prompt, putting `summary` in place of what it dropped."""

    summary: str = ""
    # The first position dropped and the one after the last. None is all but the system messages.
    dropped: tuple[int, int] | None = None
    tokens_before: int = 0
    usage: Usage | None = None
    model: str | None = None


@dataclass(frozen=True)
class Faulted:
    """A request that got no reply."""

    text: str
    usage: Usage | None = None
    model: str | None = None


Turn = Said | Reply | Result | Compacted | Faulted


@dataclass
class Transcript:
    format: str
    goal: str
    turns: Sequence[Turn]
    model: str | None = None
    # Totals for the whole run, from files that have no figures by step.
    total_usage: Usage | None = None
    total_cost_usd: Decimal | None = None
    warnings: list[str] = field(default_factory=list)
    children: list["Transcript"] = field(default_factory=list)
    # A trace's id, or a sub-agent's name.
    name: str = ""
