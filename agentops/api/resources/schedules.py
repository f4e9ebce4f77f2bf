"""Schedules."""

from dataclasses import fields
from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.errors import Conflict
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Number, OffPeak, Page, Paging, Reason, page_of
from agentops.presenting.schedules import schedule_json, start_json, summary_json
from runs.engine.endpoints import DEFAULT
from runs.schedules import managing, showing
from runs.schedules.computed import COMPUTED
from runs.schedules.models import Missed, Outcome, Overlap
from runs.schedules.plans import Plan


class Planned(Reason, kw_only=True):
    agent: str
    cron: str
    goal: str
    zone: str = Plan.zone
    inputs: dict[str, Any] = {}
    computed: Annotated[dict[str, str], Meta(description=f"Each input's name, with one of {', '.join(COMPUTED)}.")] = {}
    endpoint: str = DEFAULT
    overlap: Annotated[str, Meta(description=f"One of {', '.join(Overlap.values)}.")] = Plan.overlap
    missed: Annotated[str, Meta(description=f"One of {', '.join(Missed.values)}.")] = Plan.missed
    off_peak: OffPeak = None

    @property
    def plan(self) -> Plan:
        return Plan(**{part.name: getattr(self, part.name) for part in fields(Plan)})


class NewSchedule(Planned, kw_only=True):
    name: str


class ChangedSchedule(Planned):
    revision: Annotated[Number, Meta(description="Do nothing if the schedule is no longer at this one.")] | None = None


class RunNow(Reason):
    as_of: Annotated[str, Meta(description="Compute inputs for this date or time, in its zone.")] = ""


@endpoint("GET schedules/", Role.REVIEWER)
def get_schedules(actor: Actor) -> list[dict[str, Any]]:
    """The schedules, each with its next time."""
    return [summary_json(summary) for summary in showing.summaries(actor)]


@endpoint("POST schedules/", Role.OPERATOR, status=201)
def create_schedule(actor: Actor, body: NewSchedule) -> dict[str, Any]:
    """Add a schedule. Its runs start on this token's authority, for as long as that lasts."""
    return schedule_json(actor, managing.create(actor, body.name, body.plan, body.reason).name)


@endpoint("GET schedules/{name}/", Role.REVIEWER)
def get_schedule(actor: Actor, name: str) -> dict[str, Any]:
    """One schedule, with its next times."""
    return schedule_json(actor, name)


@endpoint("PUT schedules/{name}/", Role.OPERATOR)
def edit_schedule(actor: Actor, name: str, body: ChangedSchedule) -> dict[str, Any]:
    """Replace its plan."""
    return schedule_json(actor, managing.edit(actor, name, body.plan, body.reason, revision=body.revision).name)


@endpoint("DELETE schedules/{name}/", Role.OPERATOR)
def delete_schedule(actor: Actor, name: str, query: Reason) -> dict[str, Any]:
    """Delete it and its history. Its runs stay."""
    return {"name": name, "deleted": managing.delete(actor, name, query.reason)}


@endpoint("GET schedules/{name}/starts/", Role.REVIEWER)
def get_starts(actor: Actor, name: str, query: Paging) -> Page[dict[str, Any]]:
    """What became of its due times, newest first."""
    found = showing.history(managing.find_schedule(actor, name), query.position, query.limit + 1)
    return page_of(found, query.limit, start_json, lambda entry: entry.start.pk)


@endpoint("POST schedules/{name}/pause/", Role.OPERATOR)
def pause_schedule(actor: Actor, name: str, body: Reason) -> dict[str, Any]:
    """Start nothing until it is resumed."""
    return schedule_json(actor, managing.pause(actor, name, body.reason).name)


@endpoint("POST schedules/{name}/resume/", Role.OPERATOR)
def resume_schedule(actor: Actor, name: str, body: Reason) -> dict[str, Any]:
    """Go on from its next time."""
    return schedule_json(actor, managing.resume(actor, name, body.reason).name)


@endpoint("POST schedules/{name}/run/", Role.OPERATOR)
def run_schedule(actor: Actor, name: str, body: RunNow, key: str) -> dict[str, Any]:
    """Queue a run now."""
    start = managing.run_now(actor, name, body.reason, as_of=body.as_of, key=key)
    if start.outcome == Outcome.FAILED:
        raise Conflict(f"Nothing was started. {start.reason}")
    return start_json(showing.entries(managing.find_schedule(actor, name), [start])[0])
