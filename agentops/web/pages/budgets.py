"""Budgets and the gateway's limits, and the banner that every page shows near a budget."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_http_methods

from agentops.presenting.budgets import budget_json
from agentops.web.forms.admin import Context, admin_page, typed
from agentops.web.requests import Request
from runs.money import budget_editing, budgets, gateway_limits
from runs.money.amounts import exact
from runs.money.terms import terms_of

_BUDGET = ("day_usd", "month_usd", "warn_percent")


def budget_banner(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Lazy, so that a fragment without the banner costs no query."""
    actor = getattr(request, "actor", None)
    return {"budget_banner": SimpleLazyObject(lambda: budgets.most_pressing(actor.workspace))} if actor else {}


@require_http_methods(["GET", "HEAD", "POST"])
def budgets_page(request: Request) -> HttpResponse:
    def context() -> Context:
        workspace = request.actor.workspace
        shown = budget_json(workspace)
        return {
            "periods": [(one, exact(one.limit_usd)) for one in shown["standing"]],
            "waiting_runs": shown["waiting_runs"],
            "gateway_today": gateway_limits.spent_today(workspace),
            "budget": _filled_in(request, "budget", {name: name for name in _BUDGET}),
            "limits": _filled_in(request, "limits", {"daily_usd": "gateway_day_usd", "run_usd": "gateway_run_usd"}),
        }

    return admin_page(request, "admin/budgets.html", context, {"budget": _budget, **GATEWAY_VERBS})


def _filled_in(request: Request, verb: str, fields: dict[str, str]) -> dict[str, str]:
    """What was typed, if this form has just been refused; or else what is set."""
    if request.POST.get("verb") == verb:
        return {name: typed(request, name) for name in fields}
    terms = terms_of(request.actor.workspace)
    return {name: "" if (value := getattr(terms, term)) is None else str(value) for name, term in fields.items()}


def _budget(request: Request) -> str:
    budget_editing.set_budget(request.actor, **{name: typed(request, name) for name in _BUDGET})
    return f"The workspace has {budget_editing.words(terms_of(request.actor.workspace))}."


def _limits(request: Request) -> str:
    gateway_limits.set_limits(request.actor, typed(request, "daily_usd"), typed(request, "run_usd"))
    return "The limits hold from the next request."


GATEWAY_VERBS = {"limits": _limits}
