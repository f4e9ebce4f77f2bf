"""How runs and the provider are doing, read from the database and so the same from any process.

These check no permission: the caller chooses the workspaces.
"""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Max, Min, QuerySet
from django.db.models.functions import Greatest

from access.models import Workspace
from runs.clock import HOUR_MS, as_datetime, now_ms
from runs.engine import slots, turns
from runs.engine.endpoints import endpoint_names
from runs.models import Run
from runs.monitoring.models import ProviderFault, ProviderTicket

# Of the last event, the end of a back-off, or the start or end of a slice, whichever came last.
_SINCE = Greatest("updated_ms", "wake_ms")


@dataclass(frozen=True)
class ProviderErrors:
    endpoint: str
    cause: str
    count: int
    latest: datetime


@dataclass(frozen=True)
class ProviderCalls:
    endpoint: str
    limit: int
    in_flight: int
    waiting: int


@dataclass(frozen=True)
class StillRun:
    run: str
    agent: str
    since: datetime


def queued(workspaces: QuerySet[Workspace]) -> QuerySet[Run]:
    """Due, and without a driver. A run that backs off is not due, and one that waits on purpose is not in line."""
    return turns.due().filter(workspace__in=workspaces)


def stalled(workspaces: QuerySet[Workspace]) -> QuerySet[Run]:
    """Taken by a driver, and silent since. A run in the line for a slot is not, nor is its call once it has one."""
    now = now_ms()
    taken = turns.in_line().filter(workspace__in=workspaces, lease_until_ms__gt=0)
    silent = taken.alias(since=_SINCE).filter(since__lt=now - int(settings.AGENTOPS_STALLED_SECONDS * 1000))
    return silent.exclude(uid__in=ProviderTicket.objects.filter(until_ms__gte=now).values("run_uid"))


def longest_still(runs: QuerySet[Run], most: int) -> list[StillRun]:
    rows = runs.order_by(_SINCE, "pk").values_list("uid", "agent_name", _SINCE)[:most]
    return [StillRun(uid, agent, as_datetime(since)) for uid, agent, since in rows]


def by_workspace(runs: QuerySet[Run]) -> dict[int, tuple[int, float]]:
    """How many there are, and for how many seconds the oldest has stood still."""
    rows = runs.values_list("workspace").annotate(Count("pk"), oldest=Min(_SINCE))
    return {workspace: (count, max(now_ms() - oldest, 0) / 1000) for workspace, count, oldest in rows}


def provider_errors(workspaces: QuerySet[Workspace]) -> list[ProviderErrors]:
    recent = ProviderFault.objects.filter(workspace__in=workspaces, at_ms__gte=now_ms() - HOUR_MS)
    rows = recent.values_list("endpoint", "cause").annotate(count=Count("pk"), latest=Max("at_ms"))
    ordered = rows.order_by("-count", "endpoint", "cause")
    return [ProviderErrors(endpoint, cause, count, as_datetime(latest)) for endpoint, cause, count, latest in ordered]


def provider_calls() -> list[ProviderCalls]:
    """Of the endpoints that have a limit, for every workspace together."""
    live = ProviderTicket.objects.filter(until_ms__gte=now_ms())
    lines = {name: (slots.limit_of(name), 0) for name in endpoint_names() if slots.limit_of(name)}
    lines |= {row[0]: row[1:] for row in live.values_list("endpoint").annotate(Max("slots"), Count("pk"))}
    return [
        ProviderCalls(name, limit, min(size, limit), max(size - limit, 0))
        for name, (limit, size) in sorted(lines.items())
    ]
