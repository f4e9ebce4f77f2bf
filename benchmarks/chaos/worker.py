"""The process that gets killed: the product's sweeper, leases and driver, reporting to the harness as it goes.

Each report is one write to a pipe, so the harness can still read it after the kill.
"""

import random
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from django.db import connection, transaction

from benchmarks.chaos.witness import fingerprint
from runs.engine import leases, sweeper
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.record.events import Event

# Short, so that kills also meet runs that are changing hands.
SLICE_STEPS = 6
_IDLE_SECONDS = 0.02


def work(pipe: Connection, seed: int) -> None:
    rng, writing = random.Random(seed), False

    def tell(*report: object) -> None:
        pipe.send((time.monotonic(), *report))

    def set_writing(now: bool) -> None:
        nonlocal writing
        writing = now
        tell("writing", now)

    def on_query(execute: Callable[..., Any], *query: Any) -> Any:
        if connection.in_atomic_block != writing:
            set_writing(not writing)
            if writing:
                transaction.on_commit(lambda: set_writing(False))
        return execute(*query)

    def on_event(event: Event) -> None:
        # The driver names an event before its commit, which may yet fail.
        transaction.on_commit(lambda: tell("committed", event.seq, event.kind, fingerprint(event)))

    with connection.execute_wrapper(on_query):
        while True:
            due = sweeper.wake_orphans() or sweeper.sweep()
            if due and (lease := leases.acquire(rng.choice(due))):
                tell("holding", lease.run.uid, lease.fence)
                drive(lease, Conduct(slice_steps=SLICE_STEPS, on_event=on_event))
            else:
                time.sleep(_IDLE_SECONDS)
            # This also ends a worker whose harness has gone.
            tell("holding", None, 0)
