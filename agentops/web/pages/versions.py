"""Which of an agent's versions new runs use, and the history of that."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from access.errors import BadInput, Conflict, Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import StopForm
from agentops.web.requests import Request, query_number
from runs.agents import versions
from runs.schedules.showing import warnings_for
from runs.views.agents import VERSIONS_PAGE, version_rows
from runs.views.changes import page_of
from runs.watching.finding import watches


@require_safe
def versions_page(request: Request, name: str) -> HttpResponse:
    return _render(request, name)


def promote(request: Request, name: str, number: int) -> HttpResponse:
    if request.method != "POST":
        return redirect("version", name, versions.find_version(request.actor.workspace, name, number).number)
    try:
        reason = cleaned(StopForm(request.POST))["reason"]
        versions.promote(request.actor, name, number, reason, override="override" in request.POST)
    except (BadInput, Conflict) as refusal:
        return _render(request, name, refusal, number if isinstance(refusal, Conflict) else None)
    messages.success(request, f"New runs of {name} use v{number}. Runs that have begun stay on their version.")
    return redirect("versions", name)


def _render(request: Request, name: str, refusal: Refusal | None = None, blocked: int | None = None) -> HttpResponse:
    actor = request.actor
    current = versions.find_version(actor.workspace, name)
    rows = version_rows(current.agent, query_number(request, "below"))
    context = {
        "agent": current.agent,
        "current": current,
        "rows": rows,
        "below": rows[-1].version.number if len(rows) == VERSIONS_PAGE and rows[-1].version.number > 1 else None,
        "warnings": warnings_for(actor, name),
        "changes": page_of(versions.history(actor, name), query_number(request, "before")),
        "refusal": str(refusal or ""),
        "blocked": blocked,
        "watch": watches(actor).filter(agent=current.agent).first(),
    }
    return render(request, "agents/versions.html", context, status=status_of(refusal) if refusal else 200)
