"""Why did it forget?"""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput, NotFound
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.replay import ReplayForm
from agentops.web.forms.tracing import WhyForm
from agentops.web.requests import Request
from runs.finding import find_run
from runs.insights.forgetting import VERDICTS, why_forgotten
from runs.insights.replays.following import follow
from runs.views.overview import header


@require_safe
def why_page(request: Request, run_id: str) -> HttpResponse:
    run = find_run(request.actor, run_id)
    asked = {"fact": request.GET.get("fact", ""), "step": request.GET.get("step") or run.steps}
    form = WhyForm(asked) if asked["fact"] else WhyForm(initial=asked)
    context: dict[str, Any] = {"run": run, "actor": request.actor, "tab": "why", "form": form}
    status = 400 if form.errors else 200
    if form.is_valid():
        try:
            why = context["why"] = why_forgotten(request.actor, run_id, **form.cleaned_data)
            if "policy" in request.GET:
                given = cleaned(replay := ReplayForm(request.GET, request.actor))
                fact, variant = form.cleaned_data["fact"], replay.variants()[0]
                context["replayed"] = follow(request.actor, why, fact, variant, given["effect"])
        except (BadInput, NotFound) as refusal:
            context["problem"], status = str(refusal), status_of(refusal)
    context.update(header=header(request.actor, run), verdicts=VERDICTS.values())
    return render(request, "tracing/why.html", context, status=status)
