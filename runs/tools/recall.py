"""Finding the notes that an agent made in its earlier runs."""

from dataclasses import dataclass

from runs.models import Run


@dataclass(frozen=True)
class Recalled:
    ref: str
    line: str


def recall(run: Run, query: str, model: str | None) -> list[Recalled]:
    raise NotImplementedError
