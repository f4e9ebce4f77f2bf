"""The sets that grow with a run. They are tables, written in each event's transaction."""

from runs.models import Acceptance, Attempt, InboxItem, Release, Reliance, Ruling, Run, Sighting
from runs.money import charging
from runs.monitoring import faults
from runs.record import inbox_items, ledger_writing, operator_log, review_tables, sightings
from runs.record.events import Event
from runs.record.fold import apply
from runs.record.reading import events_between, load_state
from runs.record.state import State


def project(run: Run, before: State, event: Event) -> None:
    """`before` is the state that the event has not changed yet."""
    _fill_tables(run, before, event)
    operator_log.project(run, before, event)
    charging.project(run, before, event)
    faults.project(run, before, event)


def _fill_tables(run: Run, before: State, event: Event) -> None:
    ledger_writing.project(run, before, event)
    sightings.project(run, event)
    review_tables.project(run, before, event)


def rebuild(run: Run) -> None:
    """Call inside a commit of the run."""
    for table in (Attempt, Release, Sighting, InboxItem, Ruling, Reliance, Acceptance):
        table.objects.filter(run=run).delete()
    state = load_state(run, run.inherited_seq)
    for event in events_between(run, run.inherited_seq):
        _fill_tables(run, state, event)
        apply(state, event)
    inbox_items.mirror(run, (), state.items)
