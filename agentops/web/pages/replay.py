"""Runs replayed under several policies, budgets and prices."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput, Conflict, Denied, NotFound
from agentops.web.errors import status_of
from agentops.web.forms.replay import ReplayForm
from agentops.web.requests import Request
from compaction.policies import POLICIES
from runs.finding import RunFilter, list_runs
from runs.insights.replays import comparing
from runs.models import SUBTASK
from runs.money.prices import price_list
from runs.views.listing import titles

OFFERED_RUNS = 12
ABSENCES_SHOWN = 25


@require_safe
def replay_page(request: Request) -> HttpResponse:
    actor, form = request.actor, ReplayForm(request.GET, request.actor)
    context: dict[str, Any] = {"form": form, "shown": ABSENCES_SHOWN, "caveat": comparing.CAVEAT}
    status, chosen = 200 if form.is_valid() else 400, form.cleaned_data.get("runs", [])
    if status == 200 and chosen:
        try:
            wanted, runs = form.variants(), comparing.chosen_runs(actor, chosen)
            comparing.require_quick(runs, len(wanted))
            found = context["found"] = comparing.compare(runs, wanted, form.cleaned_data["effect"])
            context.update(steps=sum(run.steps for run in found.runs), stand_in=any(r.stand_in for r in found.runs))
        except (BadInput, Conflict, Denied, NotFound) as refusal:
            context["refusal"], status = str(refusal), status_of(refusal)
    elif status == 200 and "runs" in request.GET:
        context["refusal"], status = "Choose at least one run.", 400
    own = list_runs(actor, RunFilter(evaluation="")).filter(steps__gt=0).exclude(status="importing")
    offered = [*own.filter(uid__in=[uid for uid in chosen if uid.isidentifier()])]
    offered += own.exclude(relation=SUBTASK).exclude(pk__in=[run.pk for run in offered])[:OFFERED_RUNS]
    named = titles(actor, offered)
    context.update(
        offered=named.values(),
        chosen=chosen,
        unlisted=" ".join(uid for uid in chosen if uid not in named),
        policies=[(name, name in (request.GET.getlist("policy") or POLICIES)) for name in POLICIES],
        models=[(name, name in request.GET.getlist("model")) for name in price_list(actor.workspace).models()],
        usual_model=comparing.USUAL_MODEL,
    )
    return render(request, "lab/replay.html", context, status=status)
