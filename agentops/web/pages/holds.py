"""The holds that are on, the switch, and its history."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_http_methods

from access import audit
from access.errors import Denied, Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import HoldForm
from agentops.web.requests import Request, query_number
from runs.operating import holds
from runs.views.agents import agent_cards
from runs.views.changes import page_of
from runs.views.holds import banner, shown_holds


def holds_banner(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Lazy, so that a fragment without the banner costs no query."""
    actor = getattr(request, "actor", None)
    return {"holds_banner": SimpleLazyObject(lambda: banner(actor))} if actor else {}


@require_http_methods(["GET", "HEAD", "POST"])
def holds_page(request: Request) -> HttpResponse:
    return _switch(request, lifting=False) if request.method == "POST" else _render(request)


def lift(request: Request) -> HttpResponse:
    return _switch(request, lifting=True) if request.method == "POST" else redirect("holds")


def _switch(request: Request, lifting: bool) -> HttpResponse:
    try:
        typed = cleaned(HoldForm(request.POST))
        tool, _, agent = typed["scope"].partition("/")
        what = holds.scope(agent, tool)
        if not lifting:
            holds.place(request.actor, typed["reason"], agent=agent, tool=tool)
        elif holds.lift(request.actor, typed["reason"], agent=agent, tool=tool):
            messages.success(request, f"The hold on {what} is lifted. Runs that waited for it go on by themselves.")
    except Denied:
        raise
    except Refusal as refusal:
        extra = {"refusal": str(refusal), "typed": {} if lifting else request.POST.dict()}
        return _render(request, extra, status_of(refusal))
    return redirect("agent", typed["back"]) if typed["back"] else redirect("holds")


def _render(request: Request, extra: dict[str, Any] | None = None, status: int = 200) -> HttpResponse:
    actor = request.actor
    cards = agent_cards(actor) if actor.is_operator else []
    tools = [(card.agent.name, list(card.definition.tools) if card.definition else []) for card in cards]
    context = {
        "holds": shown_holds(actor),
        "tools_by_agent": tools,
        "every_tool": sorted({tool for _, names in tools for tool in names}),
        "changes": page_of(audit.entries(actor, "hold"), query_number(request, "before")),
    }
    return render(request, "holds/holds.html", context | (extra or {}), status=status)
