"""The admin's page of members, invitations and the workspace itself."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from access import invitations, members, sso, workspaces
from access.actors import present_role
from access.errors import BadInput, Denied, Refusal
from access.models import Role
from access.naming import days_typed, role_named, split_groups
from agentops.web import sessions
from agentops.web.errors import status_of
from agentops.web.requests import Request, query_number

PAGE_MEMBERS = 100


@require_http_methods(["GET", "HEAD", "POST"])
def members_page(request: Request) -> HttpResponse:
    request.actor.require(Role.ADMIN, "manage members")
    if request.method != "POST":
        return _render(request)
    verb = request.POST.get("do", "")
    try:
        if verb == "invite":
            return _invite(request)
        messages.success(request, _change(request, verb))
    except Denied:
        raise
    except Refusal as refusal:
        return _render(request, {"refusal": str(refusal), "typed": {verb: request.POST.dict()}}, status_of(refusal))
    still_admin = present_role(request.actor.workspace, request.actor.id) == Role.ADMIN
    return redirect("members" if still_admin else "home")


def _invite(request: Request) -> HttpResponse:
    typed = request.POST
    role, groups = role_named(typed.get("role", "")), split_groups(typed.get("groups", ""))
    made, secret = invitations.invite(
        request.actor, typed.get("note", ""), role, groups, days_typed(typed.get("days", ""))
    )
    # Shown in this answer alone: a message would pass through a cookie or the session's table.
    return _render(request, {"made": made, "link": sessions.absolute_url(request, reverse("join", args=[secret]))})


def _change(request: Request, verb: str) -> str:
    actor, typed = request.actor, request.POST
    name = typed.get("name", "")
    match verb:
        case "change":
            groups = split_groups(typed.get("groups", ""))
            member = members.change_member(actor, name, role_named(typed.get("role", "")), groups)
            return f"{name} is now {members.described(member.role, member.groups)}."
        case "remove":
            members.remove_member(actor, name)
            return f"{name} is removed, with their tokens."
        case "revoke":
            invitations.revoke_invitation(actor, typed.get("invitation", ""))
            return "The invitation is revoked."
        case "domain":
            sso.allow_domain(actor, typed.get("domain", ""), role_named(typed.get("role", "")))
            return "Who may join is saved."
        case "rename":
            workspaces.rename_workspace(actor, name)
            return "The workspace is renamed."
        case "create":
            made = workspaces.create_workspace(actor, typed.get("slug", "").strip(), name)
            sessions.switch_to(request, made.slug)
            return f"You are now in the new workspace {made.name}, as its admin."
    raise BadInput("The form does not say what to do.")


def _render(request: Request, extra: dict[str, Any] | None = None, status: int = 200) -> HttpResponse:
    actor = request.actor
    context = {
        "members": Paginator(members.members(actor), PAGE_MEMBERS).get_page(query_number(request, "page")),
        "invitations": invitations.open_invitations(actor),
        "allowed": sso.allowed_domain(actor),
        "roles": Role.values,
        "default_days": invitations.DEFAULT_DAYS,
        "max_days": invitations.MAX_DAYS,
    }
    return render(request, "admin/members.html", context | (extra or {}), status=status)


@require_safe
def admin_home(request: Request) -> HttpResponse:
    request.actor.require(Role.ADMIN, "open the admin pages")
    return redirect("members")
