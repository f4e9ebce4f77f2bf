"""Finding runs. Every member of a workspace may read its runs, and nobody else's."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.db.models import QuerySet

from access.actors import Actor
from access.errors import Conflict, NotFound
from evidence.clearance import clearance_of
from evidence.models import Evidence
from evidence.writing import blob_digest_of
from runs.models import Run

DAY_MS = 86_400_000


@dataclass(frozen=True)
class RunFilter:
    statuses: tuple[str, ...] = ()
    agent: str = ""
    stand_in: bool | None = None
    # Days in UTC, both included.
    since: date | None = None
    until: date | None = None
    cause: str = ""
    # The id of the run whose subtasks, forks and next version are wanted.
    origin: str = ""
    # The whole of it: a gateway run's name, an import's file name, or else the goal.
    title: str = ""
    # The id of the evaluation whose runs are wanted. Empty leaves out those of any evaluation, and None leaves them in.
    evaluation: str | None = None


def find_run(actor: Actor, run_id: str, *, even_importing: bool = False) -> Run:
    runs = Run.objects.filter(workspace=actor.workspace).select_related("workspace")
    run = runs.filter(uid=run_id).first() if re.fullmatch(r"\w{1,16}", run_id, re.ASCII) else None
    if run is None:
        raise NotFound(f"There is no run {run_id!r}. `agentops list` shows the ones there are.")
    if run.status == "importing" and not even_importing:
        raise Conflict(f"The import of run {run_id} has not finished. If it was cut short, import the same file again.")
    return run


def list_runs(actor: Actor, wanted: RunFilter | None = None) -> QuerySet[Run]:
    """Newest first."""
    runs = Run.objects.filter(workspace=actor.workspace).select_related("workspace").order_by("-pk")
    wanted = wanted or RunFilter()
    if wanted.statuses:
        runs = runs.filter(status__in=wanted.statuses)
    if wanted.agent:
        runs = runs.filter(agent_name=wanted.agent) if wanted.agent.isprintable() else runs.none()
    if wanted.cause:
        runs = runs.filter(cause=wanted.cause) if wanted.cause.isprintable() else runs.none()
    if wanted.origin:
        runs = runs.filter(origin__uid=wanted.origin) if wanted.origin.isprintable() else runs.none()
    if wanted.title:
        digest = blob_digest_of(actor.workspace, wanted.title.encode(errors="replace"))
        same = Evidence.objects.filter(
            blob__workspace=actor.workspace, blob__digest=digest, label__lte=clearance_of(actor)
        )
        runs = runs.filter(pk__in=same.values("run_key"), title_ref__in=same.values("ref"))
    if wanted.evaluation:
        runs = runs.filter(evaluation=wanted.evaluation) if wanted.evaluation.isprintable() else runs.none()
    elif wanted.evaluation == "" and not wanted.origin:
        # As an equality, SQLite would take it for rare and walk all of `runs_by_evaluation`.
        runs = runs.exclude(evaluation__gt="")
    if wanted.stand_in is not None:
        runs = runs.filter(stand_in=wanted.stand_in)
    if wanted.since:
        runs = runs.filter(created_ms__gte=_midnight_ms(wanted.since))
    if wanted.until:
        runs = runs.filter(created_ms__lt=_midnight_ms(wanted.until) + DAY_MS)
    return runs


def _midnight_ms(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp() * 1000)
