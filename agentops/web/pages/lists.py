"""The home page and the list of runs."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.web.forms.run_filter import RunFilterForm
from agentops.web.requests import Request
from runs.agents.versions import agents
from runs.finding import find_run
from runs.views.listing import attention, run_page
from runs.watching.showing import alerts


@require_safe
def home(request: Request) -> HttpResponse:
    context = {"attention": attention(request.actor), "has_agents": agents(request.actor).exists()}
    return render(request, "home.html", context | {"watch_alerts": alerts(request.actor)})


@require_safe
def runs(request: Request) -> HttpResponse:
    actor = request.actor
    names = list(agents(actor).values_list("name", flat=True))
    form = RunFilterForm(request.GET, names)
    if not form.is_valid():
        return render(request, "runs/list.html", {"form": form}, status=400)
    older, newer = (find_run(actor, uid) if (uid := request.GET.get(end)) else None for end in ("before", "after"))
    context = {
        "form": form,
        "has_agents": bool(names),
        "page": run_page(actor, form.wanted(), older, newer),
        "narrowed": form.has_changed() or older or newer,
    }
    return render(request, "runs/list.html", context)
