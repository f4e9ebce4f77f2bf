"""To the identity provider and back."""

import time

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.encoding import iri_to_uri
from django.views.decorators.http import require_GET, require_POST

from access import invitations, oidc, sso
from access.errors import Denied, NotFound, Refusal
from access.models import User
from access.transactions import give_back_connection
from agentops.web import sessions
from agentops.web.pages.accounts import sign_in_page

FLOW_SECONDS = 600
_FLOW = "sso_flow"


@login_not_required
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    if "connect" not in request.POST:
        return leave_for_provider(request, target=sessions.local_target(request.POST.get("next", "")))
    if not (isinstance(request.user, User) and sessions.is_fresh(request)):
        raise Denied("To connect single sign-on, sign in anew first, and connect within ten minutes.")
    return leave_for_provider(request, connect=request.user.uid)


def leave_for_provider(request: HttpRequest, **purpose: str) -> HttpResponse:
    """A page that moves on by itself: the content security policy lets no form redirect to another site."""
    _require_provider()
    # A dead provider counts against the address, so that waiting for it cannot take every thread.
    with sessions.guarded(request, "single sign-on"):
        give_back_connection()
        url, flow = oidc.begin(_callback_url(request))
    request.session[_FLOW] = {**flow, **purpose, "until": time.time() + FLOW_SECONDS}
    response = render(request, "accounts/leaving.html", {"url": url})
    response["Refresh"] = f"0; url={iri_to_uri(url)}"
    return response


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    flow = request.session.pop(_FLOW, {})
    target = flow.get("target", "/")
    try:
        with sessions.guarded(request, "single sign-on"):
            if flow.get("until", 0) < time.time():
                raise Denied("This sign-in took too long, or was not started in this browser. Start again.")
            give_back_connection()
            state, code = request.GET.get("state", ""), request.GET.get("code", "")
            person = oidc.finish(_callback_url(request), flow, state, code)
            if "connect" in flow:
                return _connect(request, flow["connect"], person)
            invitation = invitations.still_open(flow["invitation"]) if "invitation" in flow else None
            user = sso.account_for(person, invitation)
    except Refusal as refusal:
        if "connect" in flow:
            raise
        return sign_in_page(request, target, refusal)
    return sessions.sign_in(request, user, "single sign-on", target, invitation.workspace.slug if invitation else "")


def _connect(request: HttpRequest, uid: str, person: oidc.Person) -> HttpResponse:
    if not (isinstance(request.user, User) and request.user.uid == uid):
        raise Denied("The account that asked to be connected is no longer signed in.")
    sso.connect(request.user, person)
    messages.success(request, f"From now on you can sign in with {settings.AGENTOPS_OIDC_NAME}.")
    return redirect("home")


def _require_provider() -> None:
    if not settings.AGENTOPS_OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up here.")


def _callback_url(request: HttpRequest) -> str:
    return sessions.absolute_url(request, reverse("sso-callback"))
