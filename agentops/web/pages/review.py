"""The page on which a run's findings are decided. A refusal keeps what was typed."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from msgspec import json

from access import audit
from access.errors import Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import Text, cleaned
from agentops.web.requests import Request, query_number
from agentops.web.streaming import attachment
from runs.review import findings
from runs.review.checkpoint_export import export_checkpoint
from runs.views.reviewing.cards import PAGE_FINDINGS, Card, grouped
from runs.views.reviewing.case import open_case
from runs.views.reviewing.links import Links

_DONE = {
    "accept": "You accepted {}.",
    "reject": "You rejected {}. The agent is told why, now and in later periods.",
    "correct": "You corrected {}. Your words take the place of the agent's.",
}


class VerdictForm(forms.Form):
    seen = forms.IntegerField(required=False, min_value=0)
    finding = Text()
    verdict = Text()
    reason = Text(required=False)
    correction = Text(required=False)
    source = Text(required=False)
    scope = Text(required=False)


def review_page(request: Request, run_id: str) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            messages.success(request, _decide(request, run_id))
            # Without a fragment of its own, a redirect would keep the form's.
            return redirect(f"{reverse('review', args=[run_id])}#main")
        except Refusal as raised:
            refusal = raised
    case = open_case(request.actor, run_id)
    listed, wanted = grouped(case), request.POST.get("finding") or request.GET.get("finding")
    holding = next((at // PAGE_FINDINGS + 1 for at, (_, one) in enumerate(listed) if one.name == wanted), None)
    page = Paginator(listed, PAGE_FINDINGS).get_page(holding or query_number(request, "page") or 1)
    context = {
        "case": case,
        "run": case.run,
        "page": page,
        "cards": [{"group": group, "card": Card(case, finding, Links(run_id))} for group, finding in page],
        "wanted": wanted,
        "refusal": str(refusal or ""),
        "typed": request.POST.dict(),
        "form_is_gone": not (holding and case.may_judge(case.book.by_name[wanted or ""])),
    }
    return render(request, "review/findings.html", context, status=status_of(refusal) if refusal else 200)


def _decide(request: Request, run_id: str) -> str:
    values = cleaned(VerdictForm(request.POST))
    name, verdict, scope = values.pop("finding"), values.pop("verdict"), values.pop("scope")
    findings.decide(request.actor, run_id, name, verdict, scope=scope or "metric", **values)
    return _DONE[verdict].format(name.upper())


def download_checkpoint(request: Request, run_id: str) -> HttpResponseBase:
    exported = export_checkpoint(request.actor, run_id, query_number(request, "event"))
    content = json.format(json.encode(exported), indent=2) + b"\n"
    audit.record_export(request.actor, "checkpoint", run_id)
    return attachment(request, iter([content]), len(content), f"{run_id}-{exported['checkpoint']['event']}.json")
