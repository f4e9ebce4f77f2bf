"""What a brain is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json | str  # A string is sent as it is, so it may be broken JSON.
    id: str | None = None


@dataclass(frozen=True)
class Answer:
    content: str = ""
    reasoning: str = ""
    calls: Sequence[Call] = ()
    finish: str | None = None


Brain = Callable[[Json], Answer]
