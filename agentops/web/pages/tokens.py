"""API tokens: a member's own, and for an admin the whole workspace's."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access import tokens
from access.actors import SCOPES
from access.errors import Denied, Refusal
from access.models import Role
from access.naming import days_typed, role_named
from agentops.web.errors import status_of
from agentops.web.requests import Request, query_number

PAGE_TOKENS = 100


@require_http_methods(["GET", "HEAD", "POST"])
def tokens_page(request: Request, for_admin: bool) -> HttpResponse:
    actor, typed = request.actor, request.POST
    listed = tokens.workspace_tokens(actor) if for_admin else tokens.own_tokens(actor)
    context: dict[str, Any] = {"ticked": SCOPES}
    status = 200
    try:
        if "revoke" in typed:
            messages.success(request, f"The token {tokens.revoke_token(actor, typed['revoke']).name} is revoked.")
            return redirect(request.path)
        if request.method == "POST":
            role, days = role_named(typed.get("role", "")), days_typed(typed.get("days", ""))
            context["made"], context["text"] = tokens.create_token(
                actor, typed.get("name", ""), role, typed.getlist("scopes"), days, service=for_admin
            )
    except Denied:
        raise
    except Refusal as refusal:
        context |= {"refusal": str(refusal), "typed": typed.dict(), "ticked": typed.getlist("scopes")}
        status = status_of(refusal)
    context |= {
        "for_admin": for_admin,
        "tokens": Paginator(listed, PAGE_TOKENS).get_page(query_number(request, "page")),
        "roles": [role.value for role in Role if actor.may(role)],
        "scopes": SCOPES,
        "default_days": tokens.DEFAULT_DAYS,
        "max_days": tokens.MAX_DAYS,
    }
    return render(request, "admin/tokens.html" if for_admin else "accounts/tokens.html", context, status=status)
