"""The runs that have a deliverable, by agent and period."""

from django.db.models import Exists, OuterRef, QuerySet

from access.actors import Actor
from runs.finding import RunFilter, list_runs
from runs.models import InboxItem, Run, StoredEvent
from runs.record import events as e

PAGE_REPORTS = 25


def runs_with_reports(actor: Actor, agent: str = "") -> QuerySet[Run]:
    """Newest first. A fork may have inherited its version, and so have written none."""
    kinds = [e.DeliverableWritten.KIND, e.DeliverableAccepted.KIND]
    written = Exists(StoredEvent.objects.filter(run=OuterRef("pk"), kind__in=kinds))
    waiting = Exists(InboxItem.objects.filter(run=OuterRef("pk"), kind="deliverable"))
    return list_runs(actor, RunFilter(agent=agent, evaluation="")).filter(written | waiting).exclude(status="imported")
