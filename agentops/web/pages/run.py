from django.http import HttpResponse
from django.shortcuts import render

from agentops.web.requests import Request
from runs.finding import find_run


def run_page(request: Request, run_id: str = "") -> HttpResponse:
    run = find_run(request.actor, run_id) if run_id else None
    return render(request, "error.html", {"title": run_id, "message": run.status if run else "AgentOps"})
