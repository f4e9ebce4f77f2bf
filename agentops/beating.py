"""The thread that tells the database that this process lives, and what it is doing."""

import logging
import threading
import time

from django.db import DatabaseError

from access.errors import Conflict
from access.transactions import give_back_connection
from agentops.celery import crew, stopping
from runs.monitoring import heartbeats

log = logging.getLogger(__name__)
BEAT_SECONDS = 5.0
# A seal of a large workspace is one chore, and may take minutes.
STUCK_SECONDS = 600.0
# When each thread here last began a chore, by `time.monotonic`.
last_busy: dict[str, float] = {}
_beating: list[threading.Thread] = []


def stuck_threads() -> list[str]:
    return [name for name, at in last_busy.copy().items() if time.monotonic() - at >= STUCK_SECONDS]


def require_the_same_store() -> None:
    """Call before any work."""
    if why := heartbeats.why_split(heartbeats.processes()):
        raise Conflict(why)


def start_beating(role: heartbeats.Role) -> None:
    _beating.append(threading.Thread(target=_beat_until_stopped, args=[role], name=f"{role}-heartbeat", daemon=True))
    _beating[-1].start()


def wait_for_leaving() -> None:
    """For after `stopping` is set. A process that cannot take its leave in time ages out."""
    for thread in _beating:
        thread.join(1)


def _beat_until_stopped(role: heartbeats.Role) -> None:
    is_worker = role == "worker"
    while True:
        leaving = stopping.is_set()
        stuck = [name for name in stuck_threads() if (name == "sweeper") == is_worker]
        try:
            if leaving:
                heartbeats.leave(role)
            else:
                heartbeats.beat(role, crew.threads * is_worker, crew.busy * is_worker, stuck)
        except DatabaseError as error:
            log.warning("The heartbeat could not be written: %s", error)
        give_back_connection()
        if leaving:
            return
        stopping.wait(BEAT_SECONDS)
