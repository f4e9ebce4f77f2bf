"""The stored versions of an agent's metric definitions."""

from django.db import connections
from django.db.models import QuerySet

from access.models import Workspace
from evidence import writing
from runs.agents.definition import Definition
from runs.models import Agent, MetricDefinition


def history(workspace: Workspace, agent: str) -> QuerySet[MetricDefinition]:
    """Oldest first."""
    return MetricDefinition.objects.filter(agent__workspace=workspace, agent__name=agent).order_by("version", "pk")


def current(workspace: Workspace, agent: str) -> dict[str, MetricDefinition]:
    return {row.metric: row for row in history(workspace, agent)}


def add_version(agent: Agent, metric: str, text: str, **columns: str) -> MetricDefinition:
    """Call inside a transaction that holds the agent's row."""
    draft = writing.prepare(agent.workspace, text)
    with connections["default"].cursor() as cursor:
        writing.insert(cursor, agent.workspace, [draft])
    version = MetricDefinition.objects.filter(agent=agent, metric=metric).count() + 1
    return MetricDefinition.objects.create(agent=agent, metric=metric, version=version, text_ref=draft.ref, **columns)


def seed(agent: Agent, definition: Definition, by: str, promoted: bool) -> None:
    """A person's correction stands until the folder's own text changes. A staged version only adds new metrics."""
    rows = list(history(agent.workspace, agent.name))
    seeds = {row.metric: row.seed for row in rows if row.seed}
    for name, metric in definition.metrics.items():
        digest = agent.workspace.digest(metric.definition.encode()).hex()
        if name not in seeds or (promoted and seeds[name] != digest):
            add_version(agent, name, metric.definition.strip(), seed=digest, created_by=by)
