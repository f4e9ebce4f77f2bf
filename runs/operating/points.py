"""A point in a run's past, to roll back to or to fork from."""

from dataclasses import dataclass

from django.db.models import QuerySet

from access.errors import BadInput, Conflict, NotFound
from runs.models import Checkpoint, Run
from runs.record import events as e
from runs.record.reading import load_state, of_lineage, stored
from runs.record.state import STATE_VERSION, State


@dataclass(frozen=True)
class Point:
    # The last event that counts.
    seq: int
    state: State

    @property
    def step(self) -> int:
        return self.state.step


def find_point(run: Run, *, step: int | None = None, seq: int | None = None) -> Point:
    """After a step, where 0 is the start; or at an event, such as a checkpoint's."""
    if run.status == "imported":
        raise Conflict(f"Run {run.uid} was imported, so it has no tools to go on with.")
    if (step is None) == (seq is None):
        raise BadInput("Name a step or an event, and not both.")
    if seq is None:
        seq = _end_of_step(run, step or 0)
    elif not 0 < seq <= run.head_seq:
        raise NotFound(f"Run {run.uid} has no event {seq}; it has {run.head_seq:,}.")
    state = load_state(run, seq)
    if state.reply_calls and sum(call.call >= 0 for call in state.open_calls) == state.reply_calls and state.reply:
        # Nothing has come of the reply yet, so the agent decides afresh.
        state = load_state(run, state.reply_seq - 1)
    # A prompt and the events that it is made of share a commit.
    while not state.epoch or state.reopening:
        state = load_state(run, state.seq + 1)
    return Point(state.seq, state)


def find_imported_point(run: Run, step: int | None) -> Point:
    """After a step and whatever was said before the next."""
    if step is None:
        raise BadInput("Name the step after which to go on with an imported run.")
    seq = _end_of_step(run, step)
    return Point(seq, load_state(run, seq))


def _end_of_step(run: Run, step: int) -> int:
    if not 0 <= step <= run.steps:
        raise NotFound(f"Run {run.uid} has no step {step}; it has {run.steps:,}, and 0 is its start.")
    # What follows a rollback keeps the step's number, and belongs to another branch.
    ends = [*stored(run, e.RolledBack).filter(step=step).values_list("seq", flat=True)]
    ends += stored(run, e.ModelReplied).filter(step=step + 1).values_list("seq", flat=True)
    return min(ends, default=run.head_seq + 1) - 1


def checkpoints(run: Run) -> QuerySet[Checkpoint]:
    """Newest first, without their states."""
    return Checkpoint.objects.filter(of_lineage(run), version=STATE_VERSION).defer("state").order_by("-seq")
