"""Starting, listing and reading runs."""

from datetime import date
from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, OffPeak, Page, Paging, page_of
from agentops.presenting.runs import RunDetail, RunJson, run_detail, run_json
from runs import actions
from runs.engine.endpoints import DEFAULT
from runs.finding import RunFilter, find_run, list_runs
from runs.record.events import Status
from runs.record.reading import load_state
from runs.situation import situation, why_stopped


class RunQuery(Paging):
    status: Status | None = None
    agent: str = ""
    cause: str = ""
    origin: Annotated[str, Meta(description="Only the forks, versions and subtasks of this run.")] = ""
    title: Annotated[str, Meta(description="Its whole X-AgentOps-Run, file name, or else goal.")] = ""
    evaluation: Annotated[str, Meta(description="Only this evaluation's runs, which are otherwise left out.")] = ""
    stand_in: bool | None = None
    since: date | None = None
    until: date | None = None


class Start(Input):
    agent: str
    goal: str
    inputs: dict[str, Any] = {}
    version: Annotated[Number, Meta(description="By default, the agent's current one.")] | None = None
    endpoint: Annotated[str, Meta(description="An endpoint's name, such as stand-in.")] = DEFAULT
    off_peak: OffPeak = None


@endpoint("GET runs/", Role.REVIEWER)
def get_runs(actor: Actor, query: RunQuery) -> Page[RunJson]:
    """Runs, newest first."""
    statuses = (query.status,) if query.status else ()
    wanted = RunFilter(
        statuses,
        query.agent,
        query.stand_in,
        query.since,
        query.until,
        query.cause,
        query.origin,
        query.title,
        query.evaluation,
    )
    runs = list_runs(actor, wanted).select_related("origin")
    runs = runs if query.position is None else runs.filter(pk__lt=query.position)
    return page_of(list(runs[: query.limit + 1]), query.limit, run_json, lambda run: run.pk)


@endpoint("POST runs/", Role.OPERATOR, status=201)
def start_run(actor: Actor, body: Start, key: str) -> RunJson:
    """Start a run of a deployed agent.

    It answers at once. Follow the run by its stream of events, or by a webhook.
    """
    started = actions.start_run(
        actor,
        body.agent,
        body.goal,
        body.inputs,
        version=body.version,
        endpoint=body.endpoint,
        key=key or None,
        off_peak=body.off_peak,
    )
    return run_json(started)


@endpoint("GET runs/{run}/", Role.REVIEWER)
def get_run(actor: Actor, run: str) -> RunDetail:
    """One run, with why it stopped, its answer and its result."""
    found = find_run(actor, run)
    state = load_state(found)
    return run_detail(found, state, why_stopped(state, situation(actor, found, state)))
