"""Driving a run in this process until it stops."""

import time
from collections.abc import Callable

from access.transactions import give_back_connection
from runs.engine import leases
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import Run
from runs.record.events import Event
from runs.record.reading import events_between
from runs.record.state import ACTIVE

_WATCH_SECONDS = 0.2


def drive_until_stopped(run: Run, on_event: Callable[[Event], None] | None = None, *, leased: bool = False) -> Run:
    """While another live driver holds the run, this only watches. `leased` is for a run born with our lease."""
    seen = run.head_seq

    def tell(event: Event) -> None:
        nonlocal seen
        seen = event.seq
        if on_event:
            on_event(event)

    lease = leases.Lease(run, run.fence, "nobody") if leased else None
    while True:
        if lease := lease or leases.acquire(run.uid):
            drive(lease, Conduct(foreground=True, on_event=tell))
            lease = None
        run = Run.objects.select_related("workspace").get(pk=run.pk)
        for event in events_between(run, seen, run.head_seq):
            tell(event)
        if run.status not in ACTIVE:
            return run
        give_back_connection()
        time.sleep(_WATCH_SECONDS)
