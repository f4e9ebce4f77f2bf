"""Signing in and out, passwords, and the choice of workspace."""

from contextlib import suppress
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import authenticate, logout, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm, UsernameField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from access.accounts import redeem_sign_in_token, revoke_sign_in_tokens
from access.errors import Denied, NotFound, Refusal, Throttled
from access.models import User
from agentops.web import sessions
from agentops.web.errors import status_of, with_retry_after
from agentops.web.requests import Request

# A link is also the way back in for someone who has forgotten their password.
_CAME_BY_LINK = "came_by_link"


class SignInForm(forms.Form):
    username = UsernameField(max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


def sso_settings(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    name = settings.AGENTOPS_OIDC_NAME if settings.AGENTOPS_OIDC_ISSUER else ""
    return {"sso_name": name, "sso_only": settings.AGENTOPS_OIDC_ONLY}


def require_passwords() -> None:
    if settings.AGENTOPS_OIDC_ONLY:
        raise Denied("Passwords are switched off here. Use single sign-on.")


def sign_in_page(
    request: HttpRequest, target: str, refusal: Refusal | None = None, form: SignInForm | None = None, status: int = 0
) -> HttpResponse:
    context = {"form": form or SignInForm(), "refusal": str(refusal or ""), "next": sessions.local_target(target)}
    status = status or (status_of(refusal) if refusal else 200)
    return with_retry_after(render(request, "accounts/sign_in.html", context, status=status), refusal)


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def sign_in(request: HttpRequest) -> HttpResponse:
    target = request.POST.get("next") or request.GET.get("next", "")
    if request.method != "POST":
        return sign_in_page(request, target)
    require_passwords()
    if not (form := SignInForm(request.POST)).is_valid():
        return sign_in_page(request, target, form=form, status=400)
    try:
        with sessions.guarded(request, "password", form.cleaned_data["username"]):
            if not isinstance(user := authenticate(request, **form.cleaned_data), User):
                raise Denied("That name and password do not match.")
    except (Denied, Throttled) as refusal:
        return sign_in_page(request, target, refusal, form, 400 if isinstance(refusal, Denied) else 429)
    return sessions.sign_in(request, user, "password", target)


@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User):
        sessions.record(request, request.user, "sign_in.ended")
    logout(request)
    return redirect("sign-in")


@login_not_required
@require_safe
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    # Link checkers and previews ask with HEAD.
    if request.method == "HEAD":
        return HttpResponse()
    target = sessions.local_target(request.GET.get("next", ""))
    try:
        with sessions.guarded(request, "link"):
            user = redeem_sign_in_token(token)
    except (Denied, Throttled) as refusal:
        return redirect(target) if request.user.is_authenticated else sign_in_page(request, target, refusal)
    response = sessions.sign_in(request, user, "link", target)
    request.session[_CAME_BY_LINK] = True
    return response


@require_http_methods(["GET", "HEAD", "POST"])
def password(request: Request) -> HttpResponse:
    require_passwords()
    user = request.user
    must_know_it = user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    title = "Change your password" if user.has_usable_password() else "Set a password"
    form = (PasswordChangeForm if must_know_it else SetPasswordForm)(
        user, request.POST if request.method == "POST" else None
    )
    if form.is_bound and must_know_it:
        # The form itself says what was wrong.
        with suppress(Denied), sessions.guarded(request, "the current password, to change it", user.username):
            if form.has_error("old_password"):
                raise Denied
    if not form.is_valid():
        context = {"form": form, "title": title}
        return render(request, "accounts/password.html", context, status=400 if form.is_bound else 200)
    form.save()
    sessions.record(request, user, "password.changed")
    revoke_sign_in_tokens(user)
    request.session.pop(_CAME_BY_LINK, None)
    update_session_auth_hash(request, user)
    messages.success(request, f"Your password is set. From now on, sign in as {user.username}.")
    return redirect("home")


@require_POST
def switch_workspace(request: Request) -> HttpResponse:
    if (slug := request.POST.get("workspace", "")) not in [actor.workspace.slug for actor in request.actors]:
        raise NotFound("You are in no such workspace.")
    sessions.switch_to(request, slug)
    return redirect("home")
