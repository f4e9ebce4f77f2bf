"""The sets that grow with a run. They are tables, written in each event's transaction."""

from runs.models import Attempt, OpenApproval, Run, Sighting
from runs.record import ledger, open_approvals, sightings
from runs.record.events import Event
from runs.record.fold import apply
from runs.record.reading import events_between
from runs.record.state import State


def project(run: Run, before: State, event: Event) -> None:
    """`before` is the state that the event has not changed yet."""
    ledger.project(run, before, event)
    sightings.project(run, event)
    open_approvals.project(run, before, event)


def rebuild(run: Run) -> None:
    """Call inside a commit of the run."""
    for table in (Attempt, Sighting, OpenApproval):
        table.objects.filter(run=run).delete()
    state = State()
    for event in events_between(run):
        project(run, state, event)
        apply(state, event)
