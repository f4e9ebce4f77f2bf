"""Whether this process can reach everything that its work needs."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

import redis
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from access.errors import Conflict
from access.models import Workspace

log = logging.getLogger(__name__)
# A check that takes longer counts as failed, so that a probe gets an answer before its own time is up.
WAIT_SECONDS = 3.0


@cache
def _known_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.nodes)


def _migrations() -> None:
    applied = set(MigrationRecorder.Migration.objects.values_list("app", "name"))
    known = _known_migrations()
    apps = {app for app, _ in known}
    if odd := known ^ {key for key in applied if key[0] in apps}:
        raise Conflict(f"The database and this release differ in {'.'.join(min(odd))}.")


def _broker() -> None:
    if url := settings.REDIS_URL:
        with redis.Redis.from_url(url, socket_timeout=WAIT_SECONDS, socket_connect_timeout=WAIT_SECONDS) as broker:
            broker.ping()


_CHECKS: dict[str, Callable[[], object]] = {
    "database": lambda: Workspace.objects.exists(),
    "migrations": _migrations,
    "broker": _broker,
    "blobs": lambda: default_storage.check(),  # type: ignore[attr-defined]
}
_threads = ThreadPoolExecutor(len(_CHECKS), "readiness")
_lock = threading.Lock()
_latest: dict[str, Future[bool]] = {}


def readiness(*only: str) -> dict[str, bool]:
    """Callers share the checks that are under way, so neither a flood of probes nor a hung service piles them up."""
    with _lock:
        for name in only or _CHECKS:
            if name not in _latest or _latest[name].done():
                _latest[name] = _threads.submit(_passes, name)
        asked = {name: _latest[name] for name in only or _CHECKS}
    wait(asked.values(), WAIT_SECONDS)
    return {name: check.done() and check.result() for name, check in asked.items()}


def _passes(name: str) -> bool:
    try:
        _CHECKS[name]()
    except Exception as error:
        log.warning("The check of the %s failed: %s", name, error)
        return False
    finally:
        connections.close_all()
    return True
