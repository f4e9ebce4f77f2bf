"""Finds the runs that need a driver, whichever process queued them and whatever became of its wake-up."""

from django.db.models import Q

from access.transactions import write_transaction
from runs.clock import now_ms
from runs.engine import holding, leases, relatives
from runs.models import Run
from runs.money import waiting
from runs.record.state import ACTIVE
from runs.signals import run_due

# One pass wakes at most this many, so that it holds the write lock briefly.
BATCH = 200
# A run that was woken and is still in the queue is not woken again before this.
NUDGE_MS = 10_000


def sweep() -> list[str]:
    relatives.pay_all()
    holding.release_lifted()
    waiting.release_due()
    now = now_ms()
    due = Run.objects.filter(status__in=ACTIVE, lease_until_ms__lt=now, wake_ms__lte=now).order_by("wake_ms")
    return _wake(list(due.filter(evaluation="").values_list("uid", flat=True)[:BATCH]))


def wake_orphans() -> list[str]:
    """For a worker that has just started: runs whose driver on this host is dead need not wait out their lease."""
    held_here = Run.objects.filter(~Q(lease_process=""), status__in=ACTIVE, lease_host=leases.this_host())
    return _wake([run.uid for run in held_here if leases.holder(run) == "dead"])


def _wake(run_ids: list[str]) -> list[str]:
    if run_ids:
        with write_transaction():
            Run.objects.filter(uid__in=run_ids).update(wake_ms=now_ms() + NUDGE_MS)
    for run_id in run_ids:
        run_due.send_robust(sweep, run_id=run_id)
    return run_ids
