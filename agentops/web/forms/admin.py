"""The admin pages each hold several small forms. A form's `verb` says which one was sent."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from access.errors import BadInput, Denied, Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.requests import Request

Context = dict[str, Any]
# It returns what to tell the admin, something more to show on the page, or another page.
Verb = Callable[[Request], str | Context | HttpResponse]


def typed(request: Request, name: str) -> str:
    return request.POST.get(name, "").replace("\r\n", "\n").strip()


def typed_days(request: Request, name: str) -> int | None:
    if not (text := typed(request, name)):
        return None
    if not re.fullmatch("[0-9]{1,9}", text):
        raise BadInput("Give the days as a whole number.")
    return int(text)


def admin_page(
    request: Request, template: str, context: Callable[[], Context], verbs: Mapping[str, Verb]
) -> HttpResponse:
    request.actor.require(Role.ADMIN, "open this page")
    if request.method != "POST":
        return render(request, template, context())
    verb, status = request.POST.get("verb", ""), 200
    try:
        if verb not in verbs:
            raise BadInput("That form is not one of this page's.")
        outcome = verbs[verb](request)
    except Denied:
        raise
    except Refusal as refusal:
        outcome, status = {"refusal": str(refusal)}, status_of(refusal)
    if isinstance(outcome, str):
        messages.success(request, outcome)
        return redirect(request.path)
    if isinstance(outcome, HttpResponse):
        return outcome
    # Each form gets back only what was typed into it.
    sent = {"sent": {request.POST.get("form", ""): request.POST.dict()}}
    return render(request, template, context() | sent | outcome, status=status)
