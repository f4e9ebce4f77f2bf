"""The Memory view of a run."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.web.requests import Request, query_number
from runs.finding import find_run
from runs.models import Run
from runs.views.memory import memory
from runs.views.overview import header


@require_safe
def memory_page(request: Request, run_id: str) -> HttpResponse:
    return render_memory(request, find_run(request.actor, run_id))


def render_memory(
    request: Request, run: Run, extra: Mapping[str, Any] | None = None, status: int = 200
) -> HttpResponse:
    head, first_note = header(request.actor, run), query_number(request, "notes") or 0
    kept = None if run.status == "imported" else memory(run, head.state, first_note)
    context = {"run": run, "header": head, "actor": request.actor, "tab": "memory", "memory": kept}
    return render(request, "runs/memory.html", {**context, **(extra or {})}, status=status)
