"""A person may rewrite a run only while no driver is at work on it, and no call is in doubt."""

from access.errors import Conflict
from runs.engine import leases
from runs.models import Run
from runs.record.journal import Journal
from runs.record.state import ACTIVE, State
from runs.situation import call_in_doubt


def why_not_at_rest(run: Run, state: State) -> str | None:
    if state.superseded:
        return "A new version has taken this run's place."
    if state.status in ACTIVE and leases.holder(run) not in ("dead", "lapsed"):
        return f"The run is {state.status}. Pause it first."
    if leases.holder(run) == "alive":
        return "A call is still in flight. Wait until it has ended."
    if doubt := call_in_doubt(run, state, even_if_active=True):
        return f"Whether {doubt.tool} took effect is not known. Settle that first."
    return None


def take_over(journal: Journal) -> None:
    """Call inside a commit. A worker that has stalled is shut out, as if another had taken the run."""
    run = Run.objects.get(pk=journal.run.pk)
    if why := why_not_at_rest(run, journal.state):
        raise Conflict(why)
    journal.set_columns(**leases.RELEASED, fence=run.fence + 1, wake_ms=0)
