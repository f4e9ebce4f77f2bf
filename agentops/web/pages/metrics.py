"""An agent's metric definitions, and correcting one. A refusal keeps what was typed."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from access.errors import Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import Text, cleaned
from agentops.web.requests import Request
from runs.review.findings import correct_definition
from runs.views.reviewing.metrics import find_history, histories, impacts


class CorrectionForm(forms.Form):
    text = Text(required=False)
    reason = Text(required=False)
    base = forms.IntegerField()


def metrics_page(request: Request, name: str) -> HttpResponse:
    actor, metric, refusal = request.actor, request.GET.get("correct", ""), None
    if request.method == "POST":
        try:
            values = cleaned(CorrectionForm(request.POST))
            version = correct_definition(actor, name, metric, **values).version
            said = "The words are the same, so nothing has changed."
            if version != values["base"]:
                said = f"Version {version} is now the definition. Open runs redo what rested on the old one."
            messages.success(request, said)
            return redirect(reverse("metrics", args=[name]))
        except Refusal as raised:
            refusal = raised
    found = histories(actor, name)
    if not (metric or refusal):
        return render(request, "review/metrics.html", {"agent": name, "metrics": found})
    history = find_history(found, metric)
    affected, further = impacts(actor, name, metric)
    context = {"agent": name, "metric": history, "impacts": affected, "further": further}
    context |= {"refusal": str(refusal or ""), "typed": request.POST.dict()}
    return render(request, "review/correct_metric.html", context, status=status_of(refusal) if refusal else 200)
