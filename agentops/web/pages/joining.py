"""The page behind an invitation's link."""

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UsernameField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access import invitations
from access.errors import BadInput, Conflict
from access.models import User
from agentops.web import sessions
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.pages.accounts import require_passwords
from agentops.web.pages.sso import leave_for_provider


class NewcomerForm(forms.Form):
    username = UsernameField(label="Name", max_length=150)
    password = forms.CharField(
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 10 characters, and not a common one.",
    )
    again = forms.CharField(
        label="Password again", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    with sessions.guarded(request, "invitation"):
        invitation = invitations.find_invitation(token)
    context = {"invitation": invitation, "form": NewcomerForm()}
    if request.method != "POST":
        return render(request, "accounts/join.html", context)
    try:
        if isinstance(request.user, User):
            invitations.join(invitation, request.user)
            sessions.switch_to(request, invitation.workspace.slug)
            return redirect("home")
        if "sso" in request.POST:
            return leave_for_provider(request, invitation=invitation.uid)
        require_passwords()
        context["form"] = form = NewcomerForm(request.POST)
        typed = cleaned(form)
        if typed["password"] != typed["again"]:
            raise BadInput("The two passwords differ.")
        user = invitations.join_as_newcomer(invitation, typed["username"], typed["password"])
    except (BadInput, Conflict) as refusal:
        return render(request, "accounts/join.html", context | {"refusal": str(refusal)}, status=status_of(refusal))
    return sessions.sign_in(request, user, "invitation", "/", invitation.workspace.slug)
