"""A person may rewrite a run only while no driver is at work on it, and no call is in doubt."""

from dataclasses import dataclass
from typing import Literal

from access.errors import Conflict
from runs.engine import leases
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import stored
from runs.record.state import ACTIVE, State
from runs.situation import call_in_doubt


@dataclass(frozen=True)
class Obstacle:
    kind: Literal["final", "active", "in_flight", "in_doubt", "undoing", "subtask", "nothing_since"]
    words: str

    def __str__(self) -> str:
        return self.words


def why_not_at_rest(run: Run, state: State) -> Obstacle | None:
    if state.superseded:
        return Obstacle("final", "A new version has taken this run's place.")
    if state.status in ACTIVE and leases.holder(run) not in ("dead", "lapsed"):
        return Obstacle("active", f"The run is {state.status}. Pause it first.")
    if leases.holder(run) == "alive":
        return Obstacle("in_flight", "A call is still in flight. Wait until it has ended.")
    if doubt := call_in_doubt(run, state, even_if_active=True):
        return Obstacle("in_doubt", f"Whether {doubt.tool} took effect is not known. Settle that first.")
    return None


def take_over(journal: Journal) -> None:
    """Call inside a commit. A worker that has stalled is shut out, as if another had taken the run."""
    run = Run.objects.get(pk=journal.run.pk)
    if why := why_not_at_rest(run, journal.state):
        raise Conflict(why.words)
    journal.set_columns(**leases.RELEASED, fence=run.fence + 1, wake_ms=0)


def has_moved_on(run: Run, seen: int | None) -> bool:
    """Since a person saw it at that event. A note on an event changes nothing."""
    return seen is not None and stored(run).filter(seq__gt=seen).exclude(kind=e.Annotated.KIND).exists()
