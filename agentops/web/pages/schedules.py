"""Schedules: the list, one with its history, the form, and the buttons."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from access.actors import actor_name
from access.errors import Denied, NotFound, Refusal
from access.ids import new_id
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.schedules import ScheduleForm
from agentops.web.forms.steering import ScheduleActionForm
from agentops.web.requests import Request, query_number
from runs.agents.versions import agents, definition_of, find_version
from runs.engine.endpoints import DEFAULT, STAND_IN, default_is_set
from runs.schedules import managing, showing
from runs.schedules.models import Outcome, Schedule
from runs.schedules.plans import Plan, checked_plan, plan_of
from runs.schedules.times import in_words, zones
from runs.views.changes import page_of

_RECENT_CHANGES = 10


@require_safe
def schedule_list(request: Request) -> HttpResponse:
    context = {
        "summaries": showing.summaries(request.actor),
        "agents": list(agents(request.actor).values_list("name", flat=True)),
        "changes": page_of(managing.changes(request.actor), query_number(request, "before"), _RECENT_CHANGES),
    }
    return render(request, "schedules/list.html", context)


@require_safe
def schedule_page(request: Request, name: str) -> HttpResponse:
    return _render(request, name)


def _render(request: Request, name: str, extra: dict[str, Any] | None = None, status: int = 200) -> HttpResponse:
    schedule = managing.find_schedule(request.actor, name)
    history = showing.history(schedule, query_number(request, "older"), showing.HISTORY_PAGE + 1)
    context = {
        "schedule": schedule,
        "summary": showing.summaries(request.actor, name=name)[0],
        "owner": actor_name(schedule.owner),
        # As lists: in a template, an input named "items" would hide the method.
        "inputs": list(schedule.inputs.items()),
        "computed": list(schedule.computed.items()),
        "upcoming": [] if schedule.paused else _upcoming(plan_of(schedule)),
        "trouble": showing.trouble(schedule),
        "lacks_key": schedule.endpoint == DEFAULT and not default_is_set(),
        "history": history[: showing.HISTORY_PAGE],
        "older": history[-2].start.pk if len(history) > showing.HISTORY_PAGE else None,
        "changes": page_of(managing.changes(request.actor, name), query_number(request, "before"), _RECENT_CHANGES),
        "key": new_id("form"),
    }
    return render(request, "schedules/schedule.html", context | (extra or {}), status=status)


def _upcoming(plan: Plan) -> list[tuple[object, list[tuple[str, str]]]]:
    return [(moment, list(values.items())) for moment, values in showing.upcoming(plan)]


@require_http_methods(["GET", "HEAD", "POST"])
def create(request: Request, name: str) -> HttpResponse:
    return _form(request, Plan(name, "", "", endpoint=DEFAULT if default_is_set() else STAND_IN))


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: Request, name: str) -> HttpResponse:
    schedule = managing.find_schedule(request.actor, name)
    return _form(request, plan_of(schedule), schedule)


def _form(request: Request, plan: Plan, schedule: Schedule | None = None) -> HttpResponse:
    actor = request.actor
    definition = definition_of(actor.workspace, find_version(actor.workspace, plan.agent))
    actor.require(Role.OPERATOR, "edit a schedule" if schedule else "create a schedule")
    posted = request.POST if request.method == "POST" else None
    form = ScheduleForm(posted, definition, plan, schedule.revision if schedule else None)
    context: dict[str, Any] = {"form": form, "agent": plan.agent, "schedule": schedule, "zones": zones()}
    if not form.is_bound:
        return render(request, "schedules/form.html", context)
    try:
        values = cleaned(form)
        if "preview" in request.POST:
            plan = checked_plan(actor.workspace, form.plan())
            context |= {"words": in_words(plan.cron), "upcoming": _upcoming(plan)}
            return render(request, "schedules/form.html", context)
        if schedule:
            saved = managing.edit(actor, schedule.name, form.plan(), values["reason"], revision=values["revision"])
        else:
            saved = managing.create(actor, values["name"], form.plan(), values["reason"])
    except Refusal as refusal:
        return render(request, "schedules/form.html", {**context, "refusal": str(refusal)}, status=status_of(refusal))
    return redirect("schedule", saved.name)


def pause(request: Request, name: str) -> HttpResponse:
    return _act(request, name, "pause", lambda typed: managing.pause(request.actor, name, typed["reason"]))


def resume(request: Request, name: str) -> HttpResponse:
    return _act(request, name, "resume", lambda typed: managing.resume(request.actor, name, typed["reason"]))


def delete(request: Request, name: str) -> HttpResponse:
    def act(typed: dict[str, str]) -> HttpResponse:
        managing.delete(request.actor, name, typed["reason"])
        messages.success(request, f"Schedule {name} is deleted. Its runs stay.")
        return redirect("schedules")

    return _act(request, name, "delete", act)


def run_now(request: Request, name: str) -> HttpResponse:
    def act(typed: dict[str, str]) -> HttpResponse | None:
        start = managing.run_now(request.actor, name, typed["reason"], as_of=typed["as_of"], key=typed["key"])
        return redirect("run", start.run.uid) if start.outcome == Outcome.STARTED and start.run else None

    return _act(request, name, "run", act)


def _act(request: Request, name: str, verb: str, act: Callable[[dict[str, str]], object]) -> HttpResponse:
    # Signing in again halfway arrives here as a GET.
    if request.method != "POST":
        return redirect("schedule", managing.find_schedule(request.actor, name).name)
    try:
        done = act(cleaned(ScheduleActionForm(request.POST)))
    except (Denied, NotFound):
        raise
    except Refusal as refusal:
        extra = {"refusal": str(refusal), "typed": {verb: request.POST.dict()}}
        return _render(request, name, extra, status_of(refusal))
    return done if isinstance(done, HttpResponse) else redirect("schedule", name)
