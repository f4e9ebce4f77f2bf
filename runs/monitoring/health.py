"""What an admin is told of the install's health: its processes, and their own workspace's work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.conf import settings

from access.actors import Actor
from access.models import Role, Workspace
from runs.clock import now
from runs.describing import counted
from runs.engine.endpoints import endpoint_names
from runs.money.budgets import why_reached
from runs.monitoring import figures
from runs.monitoring.backlogs import Backlog, backlogs
from runs.monitoring.faults import BLOCKING
from runs.monitoring.figures import ProviderCalls, ProviderErrors, StillRun
from runs.monitoring.heartbeats import Process, processes, why_split

MOST_LISTED = 20
LATE_CHORE_SECONDS = 600
# Errors are a problem while they are still coming, if a person must mend them or they are many.
STILL_COMING_SECONDS = 300
MANY_ERRORS = 20


@dataclass(frozen=True)
class HealthProblem:
    code: str
    message: str


@dataclass
class Health:
    services: dict[str, bool]
    processes: list[Process]
    queued_runs: int
    oldest_queued: StillRun | None
    stalled_runs: int
    longest_stalled: list[StillRun]
    provider_errors: list[ProviderErrors]
    provider_calls: list[ProviderCalls]
    backlogs: list[Backlog]
    problems: list[HealthProblem] = field(default_factory=list)
    ok: bool = True


def health_of(actor: Actor, services: Callable[[], dict[str, bool]]) -> Health:
    """`services` tries what this process depends on."""
    actor.require(Role.ADMIN, "see the health of the install")
    own = Workspace.objects.filter(pk=actor.workspace.pk)
    queued, stalled = figures.queued(own), figures.stalled(own)
    health = Health(
        services(),
        processes(),
        queued.count(),
        next(iter(figures.longest_still(queued, 1)), None),
        stalled.count(),
        figures.longest_still(stalled, MOST_LISTED),
        figures.provider_errors(own),
        figures.provider_calls(),
        backlogs(own),
    )
    health.problems = [*_of_set_up(health), *_of_processes(health.processes), *_of_work(health)]
    if why := why_reached(actor.workspace):
        health.problems.append(HealthProblem("budget_reached", why))
    health.ok = not health.problems
    return health


def _of_set_up(health: Health) -> Iterator[HealthProblem]:
    for service in (name for name, passes in health.services.items() if not passes):
        yield HealthProblem("service_down", f"The check of the {service} fails. The cause is in the log.")
    if why := why_split(health.processes):
        yield HealthProblem("split_store", why)
    names = endpoint_names()
    for name in (name for name in settings.AGENTOPS_PROVIDER_CALLS if name and name not in names):
        limits = f"AGENTOPS_PROVIDER_CALLS limits {name}, which is no endpoint"
        yield HealthProblem("unknown_endpoint", f"{limits}. They are {', '.join(names)}.")


def _of_processes(known: list[Process]) -> Iterator[HealthProblem]:
    alive = [one for one in known if one.alive]
    if not any(one.role == "worker" for one in alive):
        yield HealthProblem("no_worker", "No worker is running. Start `agentops worker`, or `agentops serve`.")
    if not any(one.role == "scheduler" for one in alive):
        yield HealthProblem("no_scheduler", "Nothing does the upkeep. Start `agentops scheduler`.")
    for one in alive:
        if one.stuck:
            where = f"process {one.pid} on {one.host}"
            yield HealthProblem(
                "stuck_chore", f"In {where}, a chore has not ended for 10 minutes: {', '.join(one.stuck)}."
            )


def _of_work(health: Health) -> Iterator[HealthProblem]:
    moment, limit = now(), settings.AGENTOPS_STALLED_SECONDS
    too_long = f"over {limit / 60:.0f} minutes" if limit >= 120 else f"over {limit:g} s"
    if (oldest := health.oldest_queued) and (moment - oldest.since).total_seconds() > limit:
        yield HealthProblem("long_queue", f"Run {oldest.run} has waited {too_long} for a worker.")
    if health.stalled_runs:
        yield HealthProblem("stalled_runs", f"No progress for {too_long} in {counted(health.stalled_runs, 'run')}.")
    for errors in health.provider_errors:
        still_coming = (moment - errors.latest).total_seconds() < STILL_COMING_SECONDS
        if still_coming and (errors.cause in BLOCKING or errors.count >= MANY_ERRORS):
            failed = f"{counted(errors.count, 'request')} to the endpoint {errors.endpoint} failed"
            yield HealthProblem("provider_errors", f"In the last hour, {failed} as {errors.cause}.")
    for one in health.backlogs:
        if one.late_seconds and one.late_seconds > LATE_CHORE_SECONDS:
            yield HealthProblem(
                "late_chore", f"The upkeep of {one.chore} is {one.late_seconds / 60:,.0f} minutes behind."
            )
