"""One driver a run: who holds it, for how long, and how another takes over."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import psutil
from django.conf import settings
from django.db import DatabaseError, connections

from access.transactions import give_back_connection, write_transaction
from runs.clock import now_ms
from runs.models import Run
from runs.record.state import ACTIVE

log = logging.getLogger(__name__)

# dead: its process is known to be gone. lapsed: it stopped renewing, and may yet be alive.
Holder = Literal["nobody", "alive", "dead", "lapsed"]
RELEASED = {"lease_host": "", "lease_process": "", "lease_until_ms": 0}


@dataclass(frozen=True)
class Lease:
    run: Run
    fence: int
    taken_from: Holder


@cache
def this_host() -> str:
    """Containers can share a host name and not their process numbers, so the namespace is part of it."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _started(process: psutil.Process) -> float:
    # On Linux the start is kept relative to boot, and the wall-clock figure moves when the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _is_gone(mark: str) -> bool:
    """Process numbers are reused, so a mark also holds the process's start, which is read to within a second."""
    pid, _, started = mark.partition("@")
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(_started(process) - float(started)) > 2
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def holder(run: Run) -> Holder:
    if not run.lease_process:
        return "nobody"
    if run.lease_host == this_host() and _is_gone(run.lease_process):
        return "dead"
    return "alive" if run.lease_until_ms > now_ms() else "lapsed"


def held_by_this_process(fence: int) -> dict[str, Any]:
    mark = f"{os.getpid()}@{_started(psutil.Process()):.2f}"
    return {"fence": fence, "lease_host": this_host(), "lease_process": mark, "lease_until_ms": _expiry()}


def _expiry() -> int:
    return now_ms() + int(settings.AGENTOPS_LEASE_SECONDS * 1000)


def acquire(run_id: str) -> Lease | None:
    """None when the run needs no driver, or has one."""
    run = Run.objects.select_related("workspace").filter(uid=run_id, status__in=ACTIVE).first()
    if run is None or (previous := holder(run)) == "alive":
        return None
    columns = held_by_this_process(run.fence + 1)
    with write_transaction():
        unchanged = Run.objects.filter(pk=run.pk, fence=run.fence, lease_until_ms=run.lease_until_ms)
        if not unchanged.update(**columns):
            return None
    vars(run).update(columns)
    return Lease(run, run.fence, previous)


class _Heartbeat:
    """One thread renews every lease of this process, so that slow calls keep theirs."""

    def __init__(self) -> None:
        self._held: set[tuple[int, int]] = set()
        self._changed = threading.Condition()
        self._beating = False

    @contextmanager
    def keeping(self, lease: Lease) -> Iterator[None]:
        key = (lease.run.pk, lease.fence)
        with self._changed:
            self._held.add(key)
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, name="lease-heartbeat", daemon=True).start()
        try:
            yield
        finally:
            with self._changed:
                self._held.discard(key)
                self._changed.notify()

    def _beat(self) -> None:
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: not self._held, settings.AGENTOPS_LEASE_SECONDS / 4):
                    self._beating = False
                    break
                held = sorted(self._held)
            try:
                with write_transaction():
                    for run_key, fence in held:
                        still_ours = Run.objects.filter(pk=run_key, fence=fence, lease_until_ms__gt=0)
                        still_ours.update(lease_until_ms=_expiry())
            except DatabaseError as error:
                log.warning("Leases could not be renewed: %s", error)
            give_back_connection()
        connections.close_all()


keeping = _Heartbeat().keeping
