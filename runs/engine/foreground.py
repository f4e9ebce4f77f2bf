"""Driving a run in this process until it stops."""

import threading
import time
from collections.abc import Callable

from django.db import connections

from access.transactions import give_back_connection
from runs.engine import leases, relatives
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import Run
from runs.money import waiting
from runs.record.events import Event
from runs.record.reading import events_between
from runs.record.state import ACTIVE, OFF_PEAK, SUBTASKS

_WATCH_SECONDS = 0.2


def drive_until_stopped(
    run: Run,
    on_event: Callable[[Event], None] | None = None,
    *,
    leased: bool = False,
    on_wait: Callable[[str], None] | None = None,
) -> Run:
    """While another live driver holds the run, this only watches. `leased` is for a run born with our lease.

    It sits out peak hours with a run that works off-peak only, and tells `on_wait` until when, again and again.
    """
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
        if run.cause == SUBTASKS and run.status == "waiting":
            if _drive_subtasks(run, on_wait):
                continue
            # Each has ended or needs a person, and the last to end may have queued its parent.
            run = Run.objects.select_related("workspace").get(pk=run.pk)
        if run.cause == OFF_PEAK:
            if (why := waiting.release(run)) and on_wait:
                on_wait(why)
        elif run.status not in ACTIVE:
            return run
        give_back_connection()
        time.sleep(_WATCH_SECONDS)


def _drive_subtasks(parent: Run, on_wait: Callable[[str], None] | None) -> bool:
    """Side by side, until each has stopped. Says whether any was under way."""

    def work(child: Run) -> None:
        try:
            drive_until_stopped(child, on_wait=on_wait)
        finally:
            connections.close_all()

    children = [child for child in relatives.subtasks_of(parent) if child.status in ACTIVE or child.cause == OFF_PEAK]
    threads = [threading.Thread(target=work, args=[child], daemon=True) for child in children]
    give_back_connection()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for child in parent.offspring.filter(owes_word=True):
        relatives.pass_word(child)
    return bool(threads)
