"""Retention policies with their preview, legal holds, and the use of storage."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from access.actors import actor_names
from access.errors import BadInput, NotFound
from access.labels import LABEL_NAMES
from agentops.web.forms.admin import Context, Verb, admin_page, typed, typed_days
from agentops.web.requests import Request
from runs.agents.versions import agents
from runs.clock import as_datetime, now_ms
from runs.retention import legal_holds, policies, previewing, storage, sweeping
from runs.retention.models import RetentionPolicy
from runs.safeguards import changing


@require_http_methods(["GET", "HEAD", "POST"])
def retention_page(request: Request) -> HttpResponse:
    actor = request.actor

    def context() -> Context:
        holds, sweep = list(legal_holds.legal_holds(actor)), sweeping.sweep_of(actor)
        names = actor_names(hold.placed_by for hold in holds)
        return {
            "policies": [(one, policies.covers(one), policies.period(one)) for one in policies.policies_of(actor)],
            "holds": [(hold, legal_holds.scope_of(hold), names.get(hold.placed_by)) for hold in holds],
            "review_days": changing.current(actor).review_days,
            "next_pass": sweep and sweep.due_ms > now_ms() and as_datetime(sweep.due_ms),
            "last_pass": sweep and sweep.finished_ms and as_datetime(sweep.finished_ms),
            "agents": list(agents(actor).values_list("name", flat=True)),
            "labels": LABEL_NAMES,
            "kinds": [(kind, words) for kind, (words, _) in policies.KINDS.items()],
            "most_texts": previewing.MOST_TEXTS,
        }

    return admin_page(request, "admin/retention.html", context, _VERBS)


@require_safe
def storage_page(request: Request) -> HttpResponse:
    context: Context = {"storage": (found := storage.storage(request.actor)), "runs": found.largest}
    if run_id := request.GET.get("run", "").strip():
        try:
            context["runs"] = [storage.run_storage(request.actor, run_id)]
        except NotFound:
            context["refusal"] = f"There is no run {run_id!r:.40}."
    return render(request, "admin/storage.html", context, status=404 if "refusal" in context else 200)


def _draft(request: Request) -> RetentionPolicy:
    scope = (typed(request, name) for name in ("agent", "label", "kind"))
    return policies.draft(request.actor, typed(request, "name"), typed_days(request, "days"), *scope)


def _preview_draft(request: Request) -> Context:
    draft = _draft(request)
    words = f"{policies.covers(draft)} {policies.period(draft)}"
    return {"draft": draft, "draft_words": words, "preview": previewing.preview(request.actor, draft)}


def _save(request: Request) -> str:
    policies.save(request.actor, draft := _draft(request))
    return f"The policy {draft.name} is saved. The job first applies it in an hour."


def _remove(request: Request) -> str:
    policies.remove(request.actor, typed(request, "name"))
    return "The policy is removed."


def _apply(request: Request) -> str:
    sweeping.start_now(request.actor)
    return "A worker is about to apply the policies. What goes is listed under Erasures."


def _review_days(request: Request) -> str:
    if (days := typed_days(request, "days")) is None:
        raise BadInput("Give the review period in days.")
    changing.set_review_days(request.actor, days)
    return "The review period is saved."


def _hold(request: Request) -> str:
    scope, run_id = typed(request, "scope"), typed(request, "run")
    if bool(scope) == bool(run_id):
        raise BadInput("Choose the workspace or an agent, or give a run; not both.")
    agent = "" if scope == "workspace" else scope.removeprefix("agent:")
    hold = legal_holds.place(request.actor, typed(request, "reason"), agent=agent, run_id=run_id)
    return f"There is a legal hold on {legal_holds.scope_of(hold)}."


def _release(request: Request) -> str:
    legal_holds.release(request.actor, typed(request, "hold"), typed(request, "reason"))
    return "The legal hold is released."


_VERBS: dict[str, Verb] = {
    "preview": lambda request: {"preview": previewing.preview(request.actor)},
    "preview-draft": _preview_draft,
    "save": _save,
    "remove": _remove,
    "apply": _apply,
    "review-days": _review_days,
    "hold": _hold,
    "release": _release,
}
