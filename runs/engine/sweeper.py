"""Finds the runs that need a driver, whichever process queued them and whatever became of its wake-up."""

from django.db.models import Q

from access.transactions import write_transaction
from runs.engine import holding, leases, relatives, turns
from runs.models import Run
from runs.money import waiting
from runs.record.state import ACTIVE

MOST_NAMED = 200


def sweep() -> list[str]:
    """Queues the runs whose wait is over, and names some of those that are due."""
    relatives.pay_all()
    holding.release_lifted()
    waiting.release_due()
    return list(turns.due().values_list("uid", flat=True)[:MOST_NAMED])


def wake_orphans(run_id: str = "") -> list[str]:
    """Runs whose driver on this host is dead need not wait out their lease: all of them, or the one named."""
    held_here = Run.objects.filter(~Q(lease_process=""), status__in=ACTIVE, lease_host=leases.this_host())
    orphans = [run for run in (held_here.filter(uid=run_id) if run_id else held_here) if leases.holder(run) == "dead"]
    for run in orphans:
        with write_transaction():
            Run.objects.filter(pk=run.pk, fence=run.fence, lease_until_ms__gt=0).update(lease_until_ms=1)
    return [run.uid for run in orphans]
