"""The figures as Prometheus gauges. No label names a run, an agent, a person or a host."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from django.db.models import Count, QuerySet
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from access.models import Workspace
from runs.models import Run
from runs.money.budgets import standing
from runs.monitoring import figures
from runs.monitoring.backlogs import backlogs
from runs.monitoring.heartbeats import ROLES, processes
from runs.record.events import Status


def _gauge(name: str, meaning: str, labels: str, rows: Iterable[tuple[object, ...]]) -> GaugeMetricFamily:
    """Each row has the labels' values, and then the figure."""
    family = GaugeMetricFamily(f"agentops_{name}", meaning, labels=labels.split())
    for *values, figure in rows:
        assert isinstance(figure, int | float)
        family.add_metric([str(value) for value in values], figure)
    return family


class Metrics(Collector):
    def __init__(self, workspaces: QuerySet[Workspace], services: dict[str, bool]) -> None:
        self._workspaces, self._services = workspaces, services

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield _gauge("service_up", "Whether the server that answers reaches it.", "service", self._services.items())
        yield from _of_processes()
        yield from _of_runs(self._workspaces)
        yield from _of_the_provider(self._workspaces)
        chores = backlogs(self._workspaces)
        yield _gauge("upkeep_backlog", "What a chore has left to do.", "chore", ((b.chore, b.waiting) for b in chores))
        late = ((one.chore, one.late_seconds) for one in chores if one.late_seconds is not None)
        yield _gauge("upkeep_late_seconds", "How long a chore's oldest item has been due.", "chore", late)


def _of_processes() -> Iterator[GaugeMetricFamily]:
    known = processes()
    alive = [one for one in known if one.alive]
    states = Counter((one.role, "alive" if one.alive else "silent") for one in known)
    every = ((role, state, states[role, state]) for role in ROLES for state in ("alive", "silent"))
    yield _gauge("processes", "Workers and schedulers.", "role state", every)
    yield _gauge("versions", "Live workers and schedulers.", "version", Counter(one.version for one in alive).items())
    workers = [one for one in alive if one.role == "worker"]
    yield _gauge("worker_threads", "Threads of live workers.", "", [(sum(one.threads for one in workers),)])
    yield _gauge("worker_threads_busy", "Those that drive a run.", "", [(sum(one.busy for one in workers),)])
    yield _gauge("stuck_chores", "Threads on one chore for 10 minutes.", "", [(sum(len(one.stuck) for one in alive),)])


def _of_runs(workspaces: QuerySet[Workspace]) -> Iterator[GaugeMetricFamily]:
    slugs = {workspace.pk: workspace.slug for workspace in workspaces}
    statuses = get_args(Status)
    # With both columns named, the count reads `runs_by_status` alone.
    counted = Run.objects.filter(status__in=statuses, workspace__in=workspaces).values_list("status", "workspace")
    counts = {(status, key): count for status, key, count in counted.annotate(Count("pk"))}
    rows = ((slug, status, counts.get((status, key), 0)) for key, slug in slugs.items() for status in statuses)
    yield _gauge("runs", "Runs by status.", "workspace status", rows)
    queued, stalled = (figures.by_workspace(runs(workspaces)) for runs in (figures.queued, figures.stalled))
    for name, meaning, found, place in (
        ("runs_due", "Runs that wait for a worker.", queued, 0),
        ("oldest_due_run_seconds", "How long the oldest of them has waited.", queued, 1),
        ("runs_stalled", "Runs that were taken by a driver and make no progress.", stalled, 0),
    ):
        yield _gauge(name, meaning, "workspace", ((slug, found.get(key, (0, 0))[place]) for key, slug in slugs.items()))
    budgets = ((own.slug, one.period, one.percent) for own in workspaces for one in standing(own))
    yield _gauge("budget_spent_percent", "From 100, no request is sent.", "workspace period", budgets)


def _of_the_provider(workspaces: QuerySet[Workspace]) -> Iterator[GaugeMetricFamily]:
    errors = ((one.endpoint, one.cause, one.count) for one in figures.provider_errors(workspaces))
    yield _gauge("provider_errors_last_hour", "Failed requests to a model.", "endpoint cause", errors)
    calls = figures.provider_calls()
    for name, meaning in (
        ("limit", "The most calls at once."),
        ("in_flight", "Calls that have a slot."),
        ("waiting", "Calls that wait for a slot."),
    ):
        yield _gauge(f"provider_calls_{name}", meaning, "endpoint", ((c.endpoint, getattr(c, name)) for c in calls))
