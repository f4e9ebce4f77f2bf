"""How to use the gateway, its limits, and what has passed through it."""

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from agentops.web.admin_forms import Context, admin_page, typed
from agentops.web.requests import Request
from runs.gateway import spending


@require_http_methods(["GET", "HEAD", "POST"])
def gateway_page(request: Request) -> HttpResponse:
    def context() -> Context:
        daily, each = ("" if limit is None else f"{limit:f}" for limit in spending.limits_of(request.actor.workspace))
        base = request.build_absolute_uri("/v1")
        return {"daily_usd": daily, "run_usd": each, "days": spending.days(request.actor), "base": base}

    return admin_page(request, "admin/gateway.html", context, {"limits": _limits})


def _limits(request: Request) -> str:
    spending.set_limits(request.actor, typed(request, "daily_usd"), typed(request, "run_usd"))
    return "The limits hold from the next request."
