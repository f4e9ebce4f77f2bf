"""How to use the gateway, its limits, and what has passed through it."""

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from agentops.web.forms.admin import Context, admin_page
from agentops.web.pages.budgets import GATEWAY_VERBS
from agentops.web.requests import Request
from runs.money import gateway_limits


@require_http_methods(["GET", "HEAD", "POST"])
def gateway_page(request: Request) -> HttpResponse:
    def context() -> Context:
        daily, each = (
            "" if limit is None else f"{limit:f}" for limit in gateway_limits.limits_of(request.actor.workspace)
        )
        base = request.build_absolute_uri("/v1")
        return {"daily_usd": daily, "run_usd": each, "days": gateway_limits.days(request.actor), "base": base}

    return admin_page(request, "admin/gateway.html", context, GATEWAY_VERBS)
