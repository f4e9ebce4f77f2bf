"""Regression watches: the list, and one with a check and its history."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from access.errors import BadInput, Conflict, Refusal
from agentops.presenting.watches import METHOD, figure_rows
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import StopForm
from agentops.web.requests import Request, query_number
from runs.record.reading import MAX_SEQ
from runs.views.changes import page_of
from runs.watching import managing
from runs.watching.finding import checks_of, find_check, find_watch, watches
from runs.watching.showing import check_report, full_report, watch_report

_PAGE = 20


@require_safe
def watch_list(request: Request) -> HttpResponse:
    return render(request, "watches/list.html", {"watches": list(map(watch_report, watches(request.actor)))})


@require_safe
def watch_page(request: Request, name: str, number: int | None = None) -> HttpResponse:
    return _render(request, name, number)


def start(request: Request, name: str) -> HttpResponse:
    # Signing in again halfway arrives here as a GET.
    if request.method != "POST":
        return redirect("watch", find_watch(request.actor, name).agent.name)
    return redirect("watch-check", name, managing.start_check(request.actor, name).number)


def accept(request: Request, name: str, number: int) -> HttpResponse:
    if request.method != "POST":
        return redirect("watch-check", name, find_check(find_watch(request.actor, name), number).number)
    try:
        managing.accept(request.actor, name, number, cleaned(StopForm(request.POST))["reason"])
    except (BadInput, Conflict) as refusal:
        return _render(request, name, number, refusal)
    messages.success(request, f"Later checks are compared with check {number}.")
    return redirect("watch-check", name, number)


def _render(request: Request, name: str, number: int | None, refusal: Refusal | None = None) -> HttpResponse:
    actor = request.actor
    watch = find_watch(actor, name)
    check = find_check(watch, number) if number else checks_of(watch)[0]
    shown = full_report(actor, check)
    history = list(checks_of(watch).filter(number__lt=query_number(request, "older") or MAX_SEQ)[: _PAGE + 1])
    context = {
        "watch": watch_report(watch),
        "check": shown,
        "rows": figure_rows(shown.comparison) if shown.comparison else [],
        "method": METHOD,
        "acceptable": not managing.why_not_acceptable(watch, check),
        "history": list(map(check_report, history[:_PAGE])),
        "older": history[-2].number if len(history) > _PAGE else None,
        "changes": page_of(managing.changes(actor, name), query_number(request, "before"), _PAGE),
        "refusal": str(refusal or ""),
    }
    return render(request, "watches/watch.html", context, status=status_of(refusal) if refusal else 200)
