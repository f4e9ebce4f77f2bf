"""What a restored record needs before anything runs: the world has moved on since its backup."""

from access import audit
from access.actors import COMMAND_LINE, Actor
from access.models import Role, Workspace
from access.transactions import write_transaction
from runs.clock import as_datetime, now_ms
from runs.models import Run
from runs.monitoring.models import Heartbeat
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.state import INERT
from runs.retention import legal_holds
from runs.retention.models import RetentionPolicy
from runs.schedules import deciding
from runs.schedules.models import OPEN, Schedule, ScheduledStart
from runs.schedules.times import next_time

HOLD_REASON = "Restored from a backup. Place again any legal hold that is younger than it, then release this one."


def settle_after_restore(backed_up_ms: int) -> list[str]:
    """Returns the runs that it paused."""
    when = f"{as_datetime(backed_up_ms):%Y-%m-%d %H:%M:%S} UTC"
    warning = (
        f"This run was restored from a backup of {when}. What it did after that is unknown: later effects are not in"
        " its ledger, and may happen again. Check the systems that it changes before you resume it."
    )
    paused = []
    for run in list(Run.objects.exclude(status__in=INERT).select_related("workspace")):
        journal = Journal(run)
        with journal.commit():
            journal.append(e.RunStopped("paused", "restored"), journal.prepare(warning))
            journal.set_columns(fence=run.fence + 1, lease_host="", lease_process="", lease_until_ms=0)
        paused.append(run.uid)
    with write_transaction():
        Heartbeat.objects.all().delete()
        for start in list(ScheduledStart.objects.filter(outcome__in=OPEN).order_by("pk")):
            deciding.give_up(start, "It may have run after the backup that was restored.")
        for schedule in list(Schedule.objects.filter(next_ms__lte=now_ms())):
            schedule.next_ms = next_time(schedule.cron, schedule.zone, now_ms())
            schedule.save(update_fields=["next_ms"])
        for workspace in Workspace.objects.all():
            audit.append(workspace, "cli", "backup.restored", f"the backup of {when}")
    for workspace in Workspace.objects.filter(pk__in=RetentionPolicy.objects.values("workspace")):
        legal_holds.place(Actor(workspace, Role.ADMIN, COMMAND_LINE), HOLD_REASON)
    return paused
