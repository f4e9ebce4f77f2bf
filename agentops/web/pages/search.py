from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput
from agentops.web.requests import Request
from evidence.search.terms import MAX_QUERY_CHARACTERS
from runs.finding import find_run
from runs.searching import search


@require_safe
def search_page(request: Request) -> HttpResponse:
    text, run_id, before = (request.GET.get(name, "").strip() for name in ("q", "run", "before"))
    inside = bool(request.GET.get("inside"))
    context: dict[str, Any] = {"text": text, "inside": inside, "before": before, "most": MAX_QUERY_CHARACTERS}
    results = None
    try:
        results = search(request.actor, text, run_id, inside_words=inside, before=before) if text else None
    except BadInput as error:
        context["error"] = str(error)
    run = results.run if results else find_run(request.actor, run_id) if run_id else None
    context.update(results=results, run=run)
    return render(request, "search/search.html", context, status=400 if "error" in context else 200)
