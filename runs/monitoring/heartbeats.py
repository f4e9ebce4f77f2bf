"""Which workers and schedulers there are."""

import os
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from typing import Literal, cast

from django.core.files.storage import default_storage

from access.errors import BadInput
from access.transactions import write_transaction
from runs.clock import HOUR_MS, as_datetime, now_ms
from runs.engine.leases import this_host
from runs.monitoring.models import Heartbeat, ProviderFault

Role = Literal["worker", "scheduler"]
ROLES: tuple[Role, ...] = ("worker", "scheduler")
SILENT_MS = 30_000
FORGOTTEN_MS = 600_000


@dataclass(frozen=True)
class Process:
    role: Role
    host: str
    pid: int
    version: str
    store: str
    threads: int
    busy: int
    stuck: list[str]
    last_seen: datetime
    alive: bool


@cache
def _version() -> str:
    return version("agentops-console")


def own_store() -> str:
    """Empty while it cannot be told, as on a full disk."""
    try:
        return str(default_storage.identity)  # type: ignore[attr-defined]
    except (OSError, BadInput):
        return ""


def why_split(known: list[Process]) -> str:
    """Empty unless a live process keeps large evidence where this one would not find it."""
    own = own_store()
    if other := next((one for one in known if one.alive and own and one.store not in ("", own)), None):
        return (
            f"Process {other.pid} on {other.host} keeps large evidence in {other.store}, and this one in {own}."
            " Give every process the same AGENTOPS_HOME, or the same AGENTOPS_S3_ settings."
        )
    return ""


def beat(role: Role, threads: int, busy: int, stuck: list[str]) -> None:
    """Also drops what has grown too old to show."""
    now = now_ms()
    facts = {
        "version": _version(),
        "store": own_store(),
        "threads": threads,
        "busy": busy,
        "stuck": stuck,
        "seen_ms": now,
    }
    with write_transaction():
        Heartbeat.objects.update_or_create(host=this_host(), pid=os.getpid(), role=role, defaults=facts)
        Heartbeat.objects.filter(seen_ms__lt=now - FORGOTTEN_MS).delete()
        ProviderFault.objects.filter(at_ms__lt=now - HOUR_MS).delete()


def leave(role: Role) -> None:
    with write_transaction():
        Heartbeat.objects.filter(host=this_host(), pid=os.getpid(), role=role).delete()


def processes() -> list[Process]:
    now = now_ms()
    return [
        Process(
            cast(Role, one.role),
            one.host.rpartition("/")[0],
            one.pid,
            one.version,
            one.store,
            one.threads,
            one.busy,
            one.stuck,
            as_datetime(one.seen_ms),
            alive=now - one.seen_ms < SILENT_MS,
        )
        for one in Heartbeat.objects.filter(seen_ms__gte=now - FORGOTTEN_MS).order_by("-role", "host", "pid")
    ]
