"""A Celery worker with its sweeper, and the upkeep that a scheduler may take off it, on threads of this process."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import DatabaseError

from access.errors import Unavailable
from access.transactions import give_back_connection
from agentops.address import served_url
from agentops.beating import last_busy, start_beating, wait_for_leaving
from agentops.celery import app, crew, send_wake_ups, stopping
from evidence.search import indexing
from runs.audit import sealing
from runs.engine import sweeper
from runs.ingest.live import settling
from runs.insights.costs import counting
from runs.notifying import delivering, digests
from runs.retention import sweeping
from runs.schedules import starting
from runs.watching import checking

log = logging.getLogger(__name__)
SWEEP_SECONDS = 1.0
# How long a round of upkeep may go on indexing, or erasing, while the other chores wait.
INDEX_SECONDS = 0.5
RETENTION_SECONDS = 0.5
# How long calls in flight get to end and be recorded when the process is told to stop.
GRACE_SECONDS = 20.0
_checking = threading.Lock()


def start_worker(threads: int, upkeep: bool = True) -> threading.Thread:
    send_wake_ups()
    controller = app.WorkController(
        pool_cls="threads",
        concurrency=threads,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
        # The event loop that Celery uses with Redis is not woken when a pool thread becomes free.
        use_eventloop=False,
    )
    pool: Any = controller.pool
    crew.begin(threads, lambda work: pool.apply_async(work, callback=lambda _: None))
    consumer = threading.Thread(target=controller.start, name="celery", daemon=True)
    consumer.start()
    threading.Thread(target=_sweep_until_stopped, name="sweeper", daemon=True).start()
    # Here and not in the upkeep, as it needs a worker's keys and runs agents' tools.
    threading.Thread(target=_until_stopped, args=[_watch], name="watches", daemon=True).start()
    start_beating("worker")
    if upkeep:
        start_upkeep()
    return consumer


def start_upkeep() -> None:
    """Any number of processes may do it at once."""
    start_beating("scheduler")
    threading.Thread(target=_until_stopped, args=[_keep_up], name="upkeep", daemon=True).start()
    # Apart from the rest: none of these may wait for a long seal, a slow receiver or a long trace.
    threading.Thread(target=_until_stopped, args=[_start_schedules], name="schedules", daemon=True).start()
    threading.Thread(target=_until_stopped, args=[_notify], name="notifier", daemon=True).start()
    threading.Thread(target=_until_stopped, args=[_record_traces], name="traces", daemon=True).start()


def _sweep_until_stopped() -> None:
    orphans_woken = False
    while not stopping.is_set():
        orphans_woken = orphans_woken or _tried("Waking orphans", sweeper.wake_orphans)
        _tried("The sweep", _sweep)
        give_back_connection()
        stopping.wait(SWEEP_SECONDS)


def _sweep() -> None:
    if sweeper.sweep():
        crew.rouse()


def _start_schedules() -> None:
    _tried("Starting schedules", starting.tick)


def _keep_up() -> None:
    _tried("Retention", lambda: sweeping.tick(RETENTION_SECONDS))
    _tried("Sealing", sealing.tick)
    _tried("Indexing", lambda: indexing.catch_up(INDEX_SECONDS))
    _tried("Counting costs", lambda: counting.tick(INDEX_SECONDS))


def _until_stopped(chores: Callable[[], None]) -> None:
    while not stopping.is_set():
        began = time.monotonic()
        chores()
        give_back_connection()
        # A round that used up its time has more to do. A worker rests all the same, for the sake of its runs.
        if crew.threads or time.monotonic() - began < INDEX_SECONDS:
            stopping.wait(SWEEP_SECONDS)


def _notify() -> None:
    _tried("Sending webhooks", lambda: _drain(delivering.deliver_due))
    _tried("Sending digests", lambda: digests.send_due(served_url()))


def _record_traces() -> None:
    _tried("Recording traces", lambda: _drain(settling.settle_due))


def _watch() -> None:
    def check() -> None:
        # It waits for a model and for tools, which is no sign of a stuck process.
        del last_busy[threading.current_thread().name]
        with _checking:
            checking.tick(stopping.is_set)

    _tried("Checking watches", check)


def _drain(do_batch: Callable[[], int]) -> None:
    while do_batch() and not stopping.is_set():
        _note_busy()


def _note_busy() -> None:
    last_busy[threading.current_thread().name] = time.monotonic()


def _tried(name: str, chore: Callable[[], object]) -> bool:
    """A thread outlives any one chore's fault."""
    _note_busy()
    try:
        chore()
    except (DatabaseError, Unavailable) as error:
        log.warning("%s failed and will be tried again: %s", name, error)
    except Exception:
        log.exception("%s failed and will be tried again.", name)
    else:
        return True
    return False


def wait_for_calls() -> None:
    """For after `stopping` is set. What is cut short resumes as after a crash."""
    deadline = time.monotonic() + GRACE_SECONDS
    while (not crew.is_idle or _checking.locked()) and time.monotonic() < deadline:
        time.sleep(0.05)
    wait_for_leaving()
