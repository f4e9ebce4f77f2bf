"""One driver a run: who holds it, for how long, and how another takes over."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import psutil
from django import db
from django.conf import settings
from django.db import connections

from access.transactions import give_back_connection, write_transaction
from runs.clock import back_of_the_line, now_ms
from runs.engine.cancellation import Cancellation
from runs.models import Run
from runs.record.state import ACTIVE

log = logging.getLogger(__name__)

# dead: its process is known to be gone. lapsed: it stopped renewing, and may yet be alive.
Holder = Literal["nobody", "alive", "dead", "lapsed"]
RELEASED = {"lease_host": "", "lease_process": "", "lease_until_ms": 0}
_LOOKOUT_SECONDS = 0.5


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


def born_with(leased: bool) -> dict[str, Any]:
    """The columns of a new run that this process is to drive, if it is."""
    return held_by_this_process(1) if leased else {}


def _expiry() -> int:
    return now_ms() + int(settings.AGENTOPS_LEASE_SECONDS * 1000)


def acquire(run_id: str, evaluation: str = "") -> Lease | None:
    """None when the run needs no driver, or has one. An evaluation's run is only given to that evaluation."""
    run = Run.objects.select_related("workspace").filter(uid=run_id, status__in=ACTIVE, evaluation=evaluation).first()
    if run is None or (previous := holder(run)) == "alive":
        return None
    return _take(run, previous)


def succeed(dropped: Lease) -> Lease | None:
    """Takes over from a driver of this process that has ended without giving its lease back."""
    run = Run.objects.select_related("workspace").filter(pk=dropped.run.pk, fence=dropped.fence).first()
    return _take(run, "dead") if run else None


def _take(run: Run, previous: Holder) -> Lease | None:
    columns = held_by_this_process(run.fence + 1)
    if previous == "nobody":
        # So that its time in the line does not count as time without progress.
        columns["wake_ms"] = back_of_the_line()
    with write_transaction():
        unchanged = Run.objects.filter(pk=run.pk, fence=run.fence, lease_until_ms=run.lease_until_ms)
        if not unchanged.update(**columns):
            return None
    vars(run).update(columns)
    return Lease(run, run.fence, previous)


class _Heartbeat:
    """One thread renews every lease of this process, so that slow calls keep theirs, and looks out for cancels."""

    def __init__(self) -> None:
        self._held: dict[tuple[int, int], Cancellation] = {}
        self._changed = threading.Condition()
        self._beating = False

    @contextmanager
    def keeping(self, lease: Lease) -> Iterator[Cancellation]:
        key, cancellation = (lease.run.pk, lease.fence), Cancellation()
        with self._changed:
            self._held[key] = cancellation
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, name="lease-heartbeat", daemon=True).start()
        try:
            yield cancellation
        finally:
            with self._changed:
                self._held.pop(key, None)
                self._changed.notify()

    def _beat(self) -> None:
        renewed_at = time.monotonic()
        while True:
            interval = settings.AGENTOPS_LEASE_SECONDS / 4
            with self._changed:
                if self._changed.wait_for(lambda: not self._held, min(interval, _LOOKOUT_SECONDS)):
                    self._beating = False
                    break
                held = dict(self._held)
            try:
                if time.monotonic() - renewed_at >= interval:
                    _renew(held)
                    renewed_at = time.monotonic()
                _pass_on_cancels(held)
            except db.Error as error:
                log.warning("Leases could not be renewed: %s", error)
            give_back_connection()
        connections.close_all()


def _renew(held: Iterable[tuple[int, int]]) -> None:
    with write_transaction():
        for run_key, fence in sorted(held):
            Run.objects.filter(pk=run_key, fence=fence, lease_until_ms__gt=0).update(lease_until_ms=_expiry())


def _pass_on_cancels(held: dict[tuple[int, int], Cancellation]) -> None:
    statuses = dict(Run.objects.filter(pk__in=[key for key, _ in held]).values_list("pk", "status"))
    for (run_key, _), cancellation in held.items():
        cancellation.run_has_stopped = statuses.get(run_key) not in ACTIVE
        if statuses.get(run_key) == "cancelled":
            cancellation.notice()


keeping = _Heartbeat().keeping
