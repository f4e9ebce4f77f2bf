"""Stopping at a hold, and going on once it is lifted."""

from runs.engine.session import stop
from runs.engine.upkeep import sparing_the_others
from runs.models import Hold, Run
from runs.operating.holds import hold_on, scope
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.state import HELD

# For each sweep, so that lifting a hold does not send every run to a system that has only just come back.
RELEASED_AT_A_TIME = 5


def find_hold(journal: Journal, tool: str = "") -> Hold | None:
    return hold_on(journal.run.workspace, journal.state.agent, tool) if journal.may_be_held else None


def stop_at(journal: Journal, hold: Hold) -> None:
    """Call inside a commit."""
    stop(journal, "waiting", HELD, f"There is a hold on {scope(hold.agent, hold.tool)}: {hold.reason}")
    journal.set_columns(held_by=hold.pk)


def release_lifted() -> None:
    held = Run.objects.filter(status="waiting", cause=HELD).exclude(held_by__in=Hold.objects.values("pk"))
    for run in held.select_related("workspace").order_by("pk")[:RELEASED_AT_A_TIME]:
        with sparing_the_others(run), (journal := Journal(run)).commit() as state:
            if (state.status, state.cause) == ("waiting", HELD):
                journal.append(e.HoldLifted())
                journal.set_columns(wake_ms=0)
