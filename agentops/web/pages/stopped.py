"""Stopped runs by cause, and resuming those of one cause together."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access.errors import BadInput, Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.operating import BulkResumeForm
from agentops.web.forms.reading import cleaned
from agentops.web.requests import Request
from runs.describing import counted
from runs.models import Run
from runs.operating import bulk
from runs.situation import LIMIT_TO_RAISE
from runs.views.agents import version_numbers
from runs.views.listing import with_reasons

# Each is resumed within the request.
PAGE_RUNS = 100


@require_http_methods(["GET", "HEAD", "POST"])
def stopped_page(request: Request) -> HttpResponse:
    cause, agent = request.GET.get("cause"), request.GET.get("agent", "")
    context: dict[str, Any] = {"cause": cause, "agent": agent, "limit_to_raise": LIMIT_TO_RAISE.get(cause or "")}
    status, refused = 200, {}
    if posted := request.method == "POST":
        request.actor.require(Role.OPERATOR, "resume runs")
        try:
            if not (refused := _resume(request)):
                return redirect("stopped")
            context["refusal"], status = f"{counted(len(refused), 'run')} could not be resumed.", 409
        except Refusal as refusal:
            context["refusal"], status = str(refusal), status_of(refusal)
    if cause is None:
        context["groups"] = bulk.groups(request.actor, agent)
    else:
        runs = _oldest(request, cause, agent)
        ticked = request.POST.getlist("runs")
        shown = with_reasons(request.actor, runs[:PAGE_RUNS])
        context["rows"] = [(item, not posted or item.run.uid in ticked, refused.get(item.run.uid)) for item in shown]
        context["has_more"] = len(runs) > PAGE_RUNS
        context["agents"] = agents = sorted({run.agent_name for run in runs})
        # A version's number means something only for one agent.
        versions = version_numbers(runs[0]) if len(agents) == 1 else []
        context["form"] = BulkResumeForm(request.POST if posted else None, None, versions)
    return render(request, "runs/operating/stopped.html", context, status=status)


def _oldest(request: Request, cause: str, agent: str) -> list[Run]:
    runs = bulk.stopped(request.actor, cause, agent).select_related("origin")
    if status := request.GET.get("status"):
        runs = runs.filter(status=status)
    return list(runs[: PAGE_RUNS + 1])


def _resume(request: Request) -> dict[str, str]:
    """Returns why each run that stays stopped does."""
    typed = cleaned(form := BulkResumeForm(request.POST, None, []))
    if not typed["runs"]:
        raise BadInput("Tick the runs to resume.")
    outcomes = bulk.resume_many(
        request.actor, typed["runs"], typed["per_minute"], form.limits(), move=form.move(), reason=typed["reason"]
    )
    refused = {outcome.run_id: outcome.refusal for outcome in outcomes if outcome.refusal}
    if resumed := len(outcomes) - len(refused):
        messages.success(request, f"Resumed {counted(resumed, 'run')}, at {typed['per_minute']:,} a minute.")
    return refused
