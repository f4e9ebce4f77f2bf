"""Effects across runs: the list, one in full, and their export."""

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access import audit
from access.errors import BadInput
from agentops.web.forms.reading import cleaned
from agentops.web.forms.tracing import EffectFilterForm
from agentops.web.requests import Request, query_number
from agentops.web.streaming import CSV, export
from runs.agents.versions import agents
from runs.insights import effect_export
from runs.insights.effects import Search, effect_at

_FORMATS = {
    "csv": (effect_export.as_csv, CSV),
    "json": (effect_export.as_json, "application/json"),
}


@require_safe
def effects_page(request: Request) -> HttpResponseBase:
    if "format" in request.GET:
        return _export(request)
    form = EffectFilterForm(request.GET, list(agents(request.actor).values_list("name", flat=True)))
    if not form.is_valid():
        return render(request, "tracing/effects.html", {"form": form}, status=400)
    try:
        before = query_number(request, "before")
        page = Search(request.actor, form.wanted()).page(before)
    except BadInput as refusal:
        return render(request, "tracing/effects.html", {"form": form, "refusal": str(refusal)}, status=400)
    return render(request, "tracing/effects.html", {"form": form, "page": page, "paged": before is not None})


@require_safe
def effect_page(request: Request, run_id: str, seq: int) -> HttpResponse:
    effect = effect_at(request.actor, run_id, seq)
    return render(request, "tracing/effect.html", {"effect": effect, "run": effect.run})


def _export(request: Request) -> StreamingHttpResponse:
    if (name := request.GET["format"]) not in _FORMATS:
        raise BadInput("The format is csv or json.")
    cleaned(form := EffectFilterForm(request.GET, []))
    write, content_type = _FORMATS[name]
    audit.record_export(request.actor, "effects", f"effects as {name}")
    return export(request, write(Search(request.actor, form.wanted()).every()), f"effects.{name}", content_type)
