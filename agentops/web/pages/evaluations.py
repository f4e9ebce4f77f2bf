"""The list of evaluations, and one's report."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.presenting.evaluations import HEADINGS, STAND_IN_CAVEAT, shown
from agentops.web.requests import Request
from runs.evaluating.finding import find_evaluation, list_evaluations
from runs.evaluating.reporting import listed, read_report

_PAGE = 50


@require_safe
def evaluation_list(request: Request) -> HttpResponse:
    found = list_evaluations(request.actor)
    if before := request.GET.get("before"):
        found = found.filter(pk__lt=find_evaluation(request.actor, before).pk)
    rows = listed(request.actor, list(found[: _PAGE + 1]))
    older = rows[_PAGE - 1].id if len(rows) > _PAGE else None
    return render(request, "lab/evaluations.html", {"evaluations": rows[:_PAGE], "older": older})


@require_safe
def evaluation_page(request: Request, evaluation_id: str) -> HttpResponse:
    report = read_report(request.actor, evaluation_id)
    context = {
        "report": report,
        "policies": list(map(shown, report.policies)),
        "failures": Paginator(report.failures, _PAGE).get_page(request.GET.get("page")),
        "headings": HEADINGS,
        "caveat": STAND_IN_CAVEAT,
    }
    return render(request, "lab/evaluation.html", context)
