"""Two runs side by side."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput, NotFound
from agentops.web.errors import status_of
from agentops.web.requests import Request, query_number
from runs.finding import find_run
from runs.views.comparing import comparison
from runs.views.kin import comparable
from runs.views.overview import header


@require_safe
def compare_runs(request: Request, run_id: str) -> HttpResponse:
    run, first = find_run(request.actor, run_id), query_number(request, "from")
    context: dict[str, Any] = {"run": run, "header": header(request.actor, run)}
    status = 200
    if other := request.GET.get("with", "").strip():
        try:
            context["comparison"] = comparison(run, find_run(request.actor, other), first)
        except (BadInput, NotFound) as refusal:
            context["refusal"], status = str(refusal), status_of(refusal)
    if "comparison" not in context:
        context["candidates"] = comparable(request.actor, run)
    return render(request, "runs/operating/compare.html", context, status=status)
