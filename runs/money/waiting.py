"""Runs that wait for off-peak hours or for room in the workspace's budget. Both go on by themselves."""

from contextlib import suppress

from access.actors import Actor
from access.errors import Conflict
from access.models import Role, Workspace
from runs.engine import relatives
from runs.engine.session import stop
from runs.engine.upkeep import sparing_the_others
from runs.finding import find_run
from runs.models import Run
from runs.money import budgets, charging, off_peak
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.state import FINAL, OFF_PEAK, OVER_BUDGET
from runs.signals import run_due

_WHY = {OFF_PEAK: off_peak.why_closed, OVER_BUDGET: budgets.why_reached}
# For each workspace and sweep. Few after a budget, so that the new one is not overshot by all of them at once.
RELEASED_AT_A_TIME = {OFF_PEAK: 50, OVER_BUDGET: 5}


def must_wait(journal: Journal) -> tuple[str, str] | None:
    """The cause and its words. It makes no query unless the workspace has a budget."""
    for cause in (OFF_PEAK, OVER_BUDGET) if journal.state.off_peak else (OVER_BUDGET,):
        if why := _WHY[cause](journal.run.workspace):
            return cause, why
    return None


def begin_wait(journal: Journal) -> None:
    with journal.commit():
        # A person may have changed the run or the budget since the last commit.
        if found := must_wait(journal):
            stop(journal, "waiting", *found)
            charging.announce(journal.run.workspace)


def release_due() -> None:
    waiting = Run.objects.filter(status="waiting", cause__in=_WHY)
    for key, cause in waiting.values_list("workspace", "cause").distinct():
        if not _WHY[cause](Workspace.objects.get(pk=key)):
            runs = waiting.filter(workspace=key, cause=cause).select_related("workspace").order_by("pk")
            for run in runs[: RELEASED_AT_A_TIME[cause]]:
                with sparing_the_others(run):
                    release(run)


def release(run: Run) -> str:
    """Queues the run if it waits for one of these, and need not. Otherwise says why it must."""
    if run.status != "waiting" or run.cause not in _WHY:
        return ""
    if why := _WHY[cause := run.cause](run.workspace):
        return why
    with (journal := Journal(run)).commit() as state:
        if (state.status, state.cause) == ("waiting", cause):
            journal.append(e.WaitEnded(cause))
            journal.set_columns(wake_ms=0)
    return ""


def set_off_peak(actor: Actor, run_id: str, on: bool) -> Run:
    """For the run and its unfinished subtasks. A request in flight ends as usual."""
    actor.require(Role.OPERATOR, "change the hours of a run")
    journal = Journal(find_run(actor, run_id))
    with journal.commit() as state:
        if state.status in FINAL:
            raise Conflict(f"Run {run_id} is {state.status}, so it has no more work to put off.")
        waited = state.cause == OFF_PEAK
        if state.off_peak != on:
            journal.append(e.OffPeakSet(actor.id, on))
            if waited:
                journal.set_columns(wake_ms=0)
    if waited and not on:
        run_due.send_robust(Run, run_id=run_id)
    for child in relatives.subtasks_of(journal.run):
        with suppress(Conflict):
            set_off_peak(actor, child.uid, on)
    return journal.run
