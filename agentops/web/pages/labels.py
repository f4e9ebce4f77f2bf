"""Who reads which label, the rules that give labels, and changing one afterwards."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from access.labels import LABEL_NAMES
from access.safeguards import LabelRule
from agentops.web.forms.admin import Context, Verb, admin_page, typed
from agentops.web.requests import Request
from runs.agents.versions import agents
from runs.finding import find_run
from runs.safeguards import changing, previewing, relabelling


@require_http_methods(["GET", "HEAD", "POST"])
def labels_page(request: Request) -> HttpResponse:
    def context() -> Context:
        names = list(agents(request.actor).values_list("name", flat=True))
        return {"safeguards": changing.current(request.actor), "labels": LABEL_NAMES, "agents": names}

    return admin_page(request, "admin/labels.html", context, _VERBS)


def lower_deliverable(request: Request, run_id: str) -> HttpResponse:
    if request.method == "POST":
        relabelling.lower_deliverable(request.actor, run_id, typed(request, "label"), typed(request, "reason"))
        messages.success(request, "The deliverable has its new label. Its sources keep theirs.")
    return redirect("report", find_run(request.actor, run_id).uid)


def _clearances(request: Request) -> str:
    changing.set_clearances(request.actor, **{who: typed(request, who) for who in ("reviewers", "operators", "agents")})
    return "Saved. It holds from the next page that anyone opens, and from each run's next step."


def _agent(request: Request) -> str:
    changing.set_agent_clearance(request.actor, typed(request, "agent"), typed(request, "label") or None)
    return "Saved. It holds from each run's next step."


def _rule(request: Request) -> LabelRule:
    return changing.label_rule(
        request.actor, *(typed(request, n) for n in ("name", "label", "agent", "tool", "pattern"))
    )


def _preview(request: Request) -> Context:
    return {"rule": (rule := _rule(request)), "preview": previewing.preview(request.actor, rule)}


def _save(request: Request) -> str:
    changing.save_label_rule(request.actor, rule := _rule(request))
    return f"The rule {rule.name} labels what comes in from now on."


def _remove(request: Request) -> str:
    changing.remove_label_rule(request.actor, typed(request, "name"))
    return "The rule is removed. What it has labelled keeps its label."


def _second_person(request: Request) -> str:
    changing.set_second_person(request.actor, bool(typed(request, "always")))
    return "Saved."


def _raise(request: Request) -> str:
    run = relabelling.raise_run(request.actor, typed(request, "run"), typed(request, "label"), typed(request, "reason"))
    return f"{run.uid} and its family are now {LABEL_NAMES[run.label]}."


_VERBS: dict[str, Verb] = {
    "clearances": _clearances,
    "agent": _agent,
    "preview": _preview,
    "save": _save,
    "remove": _remove,
    "second-person": _second_person,
    "raise": _raise,
}
