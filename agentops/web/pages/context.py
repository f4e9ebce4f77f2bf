"""The Context view of a run, and the preview of a compaction that leads to asking for it."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from access.errors import BadInput, Conflict
from agentops.web.requests import Request, query_number
from runs import curating
from runs.finding import find_run
from runs.models import Run
from runs.views.fates import Rewrite, fate_table
from runs.views.overview import header
from runs.views.sizes import PART_NAMES, sizes


@require_safe
def context_page(request: Request, run_id: str) -> HttpResponse:
    run = find_run(request.actor, run_id)
    if (view := request.GET.get("view") or "chart") not in ("chart", "table"):
        raise BadInput("The view is chart or table.")
    frame = _frame(request, run)
    steps = sizes(run, frame["header"].state, query_number(request, "from"))
    return render(
        request, "runs/context.html", {**frame, "view": view, "sizes": steps, "part_names": PART_NAMES.values()}
    )


@require_http_methods(["GET", "HEAD", "POST"])
def compact(request: Request, run_id: str) -> HttpResponse:
    run, first = find_run(request.actor, run_id), query_number(request, "fates") or 0
    try:
        if request.method == "POST":
            curating.request_compaction(request.actor, run_id)
            messages.success(request, "Compaction requested. It happens before the run's next request.")
            return redirect("run", run.uid)
        preview = curating.preview_compaction(request.actor, run_id)
    except Conflict as conflict:
        status = 409 if request.method == "POST" else 200
        return render(request, "runs/compact.html", {**_frame(request, run), "obstacle": str(conflict)}, status=status)
    frame = _frame(request, run)
    state = frame["header"].state
    rewrite = Rewrite(
        preview.fates, state.overhead_tokens, state.gauge.ratio, preview.tokens_before, preview.tokens_after
    )
    return render(request, "runs/compact.html", {**frame, "preview": preview, "table": fate_table(run, rewrite, first)})


def _frame(request: Request, run: Run) -> dict[str, Any]:
    return {"run": run, "header": header(request.actor, run), "actor": request.actor, "tab": "context"}
