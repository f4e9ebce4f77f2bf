"""What every transcript reader produces, whatever the file's format."""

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


Turn = Said | Reply | Result


@dataclass
class Transcript:
    format: str
    goal: str
    turns: list[Turn]
    model: str | None = None
    # Totals for the whole run, from files that have no figures by step.
    total_usage: Usage | None = None
    total_cost_usd: Decimal | None = None
    warnings: list[str] = field(default_factory=list)
