"""Where a call's arguments came from, searched further back than the inspector does."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.web.requests import Request
from runs.insights.origins import argument_origins


@require_safe
def origins_page(request: Request, run_id: str, seq: int) -> HttpResponse:
    return render(request, "tracing/origins_page.html", {"origins": argument_origins(request.actor, run_id, seq)})
