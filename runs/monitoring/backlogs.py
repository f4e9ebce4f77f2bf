"""What each chore of the upkeep has left to do."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, OuterRef, QuerySet, Subquery

from access.models import AuditEntry, Workspace
from evidence.models import Blob
from evidence.search.indexing import unindexed_from
from runs.clock import now, now_ms
from runs.ingest.live.models import Trace
from runs.insights.costs.counting import among, resting
from runs.notifying.models import Delivery, Digest
from runs.retention.models import RetentionSweep
from runs.schedules.models import Schedule
from runs.watching.models import Outcome, WatchCheck

# Blobs and runs are counted no further, as the whole store waits after the index has been cleared.
MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Backlog:
    chore: str
    waiting: int
    # How long the oldest has been due. None where that is not kept, or says nothing of a fault.
    late_seconds: float | None


def backlogs(workspaces: QuerySet[Workspace]) -> list[Backlog]:
    blobs = Blob.objects.filter(workspace__in=workspaces)
    deliveries = Delivery.objects.filter(webhook__workspace__in=workspaces, webhook__paused=False)
    members = Digest.objects.filter(membership__workspace__in=workspaces, membership__user__is_active=True)
    digests = members.filter(wanted=True, due_ms__lte=now_ms()).exclude(membership__user__email="")
    passes = RetentionSweep.objects.filter(workspace__in=workspaces, due_ms__lte=now_ms())
    checks = WatchCheck.objects.filter(watch__agent__workspace__in=workspaces, outcome=Outcome.OPEN)
    uncounted = among(resting(), workspaces.values_list("pk", flat=True)).filter(counted=False)
    # Asked for by key alone: with the workspace, the database would read all of that workspace's blobs.
    unindexed = Blob.objects.filter(pk__gte=unindexed_from()).order_by("pk").values("pk")[:MOST_COUNTED]
    released = Blob.objects.filter(released=True).order_by("pk").values("pk")[:MOST_COUNTED]
    return [
        _overdue("schedules", Schedule.objects.filter(workspace__in=workspaces), "next_ms"),
        _overdue("webhooks", deliveries, "due_ms"),
        _overdue("traces", Trace.objects.filter(workspace__in=workspaces), "due_ms"),
        _seals(workspaces),
        Backlog("digests", digests.count() if settings.AGENTOPS_SMTP_URL else 0, None),
        Backlog("retention", passes.count(), None),
        Backlog("watches", checks.count(), None),
        Backlog("costs", uncounted[:MOST_COUNTED].count(), None),
        Backlog("erased_blobs", blobs.filter(pk__in=released).count(), None),
        Backlog("index", blobs.filter(pk__in=unindexed).count(), None),
    ]


def _overdue(chore: str, rows: QuerySet[Any], column: str) -> Backlog:
    at_ms = now_ms()
    found = rows.filter(**{f"{column}__lte": at_ms}).aggregate(waiting=Count("pk"), oldest=Min(column))
    return Backlog(chore, found["waiting"], (at_ms - (found["oldest"] or at_ms)) / 1000)


def _seals(workspaces: QuerySet[Workspace]) -> Backlog:
    if not settings.AGENTOPS_SEAL_DIR:
        return Backlog("seals", 0, 0.0)
    latest = AuditEntry.objects.filter(workspace=OuterRef("pk"), action="export.seal").order_by("-number")
    moment, every = now(), settings.AGENTOPS_SEAL_SECONDS
    times = workspaces.annotate(sealed=Subquery(latest.values("at")[:1])).values_list("sealed", flat=True)
    late = [(moment - at).total_seconds() - every if at else 0.0 for at in times]
    return Backlog("seals", sum(seconds >= 0 for seconds in late), max([0.0, *late]))
