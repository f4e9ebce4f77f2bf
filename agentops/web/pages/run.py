"""The run page: header, timeline and inspector."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from access.errors import BadInput
from agentops.web.requests import Request, query_number
from runs.finding import find_run
from runs.models import Run
from runs.record.reading import event_at, load_state, reply_at
from runs.record.state import State
from runs.views.inspector import inspect
from runs.views.overview import header, overview
from runs.views.timeline import timeline


@require_safe
@vary_on_headers("HX-Request")
def run_page(request: Request, run_id: str, seq: int | None = None) -> HttpResponse:
    run = find_run(request.actor, run_id)
    if request.htmx and seq is not None:
        return render(
            request, "runs/inspector/event.html", {"run": run, **_inspected(request, run, load_state(run), seq)}
        )
    return render_run(request, run, seq)


@require_safe
def jump_to_step(request: Request, run_id: str) -> HttpResponse:
    run = find_run(request.actor, run_id)
    if (step := query_number(request, "step")) is None:
        raise BadInput("Say which step to go to.")
    return redirect("event", run.uid, reply_at(run, step).seq)


def render_run(
    request: Request, run: Run, seq: int | None = None, extra: Mapping[str, Any] | None = None, status: int = 200
) -> HttpResponse:
    head = header(request.actor, run)
    first = query_number(request, "from")
    # A transcript is read from its start, and a run of ours from where it stands.
    if first is None and seq is None and run.status == "imported":
        first = 1
    beside = {"overview": overview(run, head.state)} if seq is None else _inspected(request, run, head.state, seq)
    context = {"run": run, "header": head, "actor": request.actor, "timeline": timeline(run, first, around=seq)}
    return render(request, "runs/run.html", {**context, **beside, **(extra or {})}, status=status)


def _inspected(request: Request, run: Run, state: State, seq: int) -> dict[str, Any]:
    view = inspect(run, state, event_at(run, seq), query_number(request, "fates") or 0, "all" in request.GET)
    return {"view": view, "event": view.event, "payload": view.event.payload, "selected": seq, "state": state}
