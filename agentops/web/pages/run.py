"""The run page: header, strip, timeline and inspector."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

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
from runs.views.browsing import PAGE_EVENTS, Filter, filtered, timeline
from runs.views.inspector import inspect, surroundings
from runs.views.overview import header, overview
from runs.views.phases import outline
from runs.views.strip import strip
from runs.views.survey import GLANCE, GROUPS, STRETCH, survey

# An imported run may name any number of tools.
_MOST_TOOLS_OFFERED = 200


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
def strip_part(request: Request, run_id: str) -> HttpResponse:
    """The page asks for this until all of a long run has been read, and as a live one grows."""
    run = find_run(request.actor, run_id)
    surveyed = survey(run)
    context = {"run": run, "strip": strip(surveyed), "tools": surveyed.tools[:_MOST_TOOLS_OFFERED]}
    return render(request, "runs/parts/strip.html", context)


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
    beside = {"overview": overview(run, head.state)} if seq is None else _inspected(request, run, head.state, seq)
    context = {"run": run, "header": head, "actor": request.actor, **_listed(request, run, head.state, seq)}
    return render(request, "runs/run.html", {**context, **beside, **(extra or {})}, status=status)


def _listed(request: Request, run: Run, state: State, seq: int | None) -> dict[str, Any]:
    first, folded = query_number(request, "from"), request.GET.get("view") == "phases"
    kind, tool, failed = (request.GET.get(name, "").strip() for name in ("kind", "tool", "failed"))
    wanted = Filter() if folded else Filter(kind, tool, failed not in ("", "0"))
    surveyed = survey(run, STRETCH if folded or wanted.facets else GLANCE)
    context = {
        "strip": strip(surveyed),
        "filter": wanted,
        "groups": GROUPS,
        "tools": surveyed.tools[:_MOST_TOOLS_OFFERED],
        "page_events": PAGE_EVENTS,
    }
    if folded:
        unfold = query_number(request, "open")
        phases = outline(run, state, surveyed, first or 1, unfold)
        # `mode` is the part of the address that paging keeps, and `kept` the part that choosing a row does.
        mode = "view=phases"
        kept = f"?{mode}&open={unfold}" if unfold else f"?{mode}"
        return {**context, "outline": phases, "page": phases, "timeline": phases.unfolded, "mode": mode, "kept": kept}
    if wanted.facets:
        page = filtered(run, surveyed, wanted, first, around=seq)
        asked = {"kind": wanted.kind, "tool": wanted.tool, "failed": int(wanted.failed)}
        mode = urlencode({name: value for name, value in asked.items() if value})
        return {**context, "page": page, "timeline": page, "mode": mode, "kept": f"?{mode}"}
    # A transcript is read from its start, and a run of ours from where it stands.
    if first is None and seq is None and run.status == "imported" and run.through != "gateway":
        first = 1
    page = timeline(run, first, around=seq)
    return {**context, "page": page, "timeline": page}


def _inspected(request: Request, run: Run, state: State, seq: int) -> dict[str, Any]:
    event = event_at(run, seq)
    view = inspect(run, state, event, query_number(request, "fates") or 0, "all" in request.GET)
    around = surroundings(run, event)
    return {"view": view, "around": around, "event": event, "payload": event.payload, "selected": seq, "state": state}
