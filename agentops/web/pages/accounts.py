"""Signing in and out, and passwords."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_safe

from access.accounts import redeem_sign_in_token, revoke_sign_in_tokens
from access.errors import Denied
from agentops.web.requests import Request

# A link is also the way back in for someone who has forgotten their password.
_CAME_BY_LINK = "came_by_link"


class SignInForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "That name and password do not match."}


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def form_invalid(self, form: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form), status=400)


sign_out = login_not_required(LogoutView.as_view())


@login_not_required
@require_safe
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    # Link checkers and previews ask with HEAD.
    if request.method == "HEAD":
        return HttpResponse()
    target = request.GET.get("next", "")
    if not (target.startswith("/") and target.isprintable() and url_has_allowed_host_and_scheme(target, None)):
        target = "/"
    try:
        login(request, redeem_sign_in_token(token))
        request.session[_CAME_BY_LINK] = True
    except Denied as refusal:
        if not request.user.is_authenticated:
            context = {"form": SignInForm(), "refusal": str(refusal), "next": target}
            return render(request, SignIn.template_name, context, status=403)
    return redirect(target)


@require_http_methods(["GET", "HEAD", "POST"])
def password(request: Request) -> HttpResponse:
    user = request.user
    must_know_it = user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    title = "Change your password" if user.has_usable_password() else "Set a password"
    form = (PasswordChangeForm if must_know_it else SetPasswordForm)(
        user, request.POST if request.method == "POST" else None
    )
    if not form.is_valid():
        context = {"form": form, "title": title}
        return render(request, "accounts/password.html", context, status=400 if form.is_bound else 200)
    form.save()
    revoke_sign_in_tokens(user)
    request.session.pop(_CAME_BY_LINK, None)
    update_session_auth_hash(request, user)
    messages.success(request, f"Your password is set. From now on, sign in as {user.username}.")
    return redirect("home")
