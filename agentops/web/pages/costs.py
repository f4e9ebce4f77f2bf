"""What runs have cost: all of them, and one step by step."""

from dataclasses import replace
from typing import Any, get_args

from django.http import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.errors import BadInput
from agentops.web.forms.costs import CostFilterForm
from agentops.web.requests import Request, query_number
from agentops.web.streaming import export
from runs.finding import find_run, list_runs
from runs.insights.costs import counting, reports
from runs.insights.costs.charges import BOOKS
from runs.insights.costs.export import costs_csv, steps_csv
from runs.insights.costs.reports import CostFilter, Grouping
from runs.money.budgets import standing
from runs.views.listing import titles
from runs.views.overview import header

PAGE_ROWS = 50


def narrowed(request: Request) -> tuple[CostFilter | None, dict[str, Any]]:
    """What the filters ask for, unless they are wrong, and what every page with them shows."""
    uncounted = counting.catch_up(request.actor.workspace, counting.PATIENCE_SECONDS)
    form = CostFilterForm(request.GET, request.actor)
    context = {"form": form, "uncounted": uncounted}
    try:
        wanted = form.wanted() if form.is_valid() else None
    except BadInput as refusal:
        return None, {**context, "refusal": str(refusal)}
    return wanted, {**context, "wanted": wanted}


def _wants_csv(request: Request) -> bool:
    if request.GET.get("format", "csv") != "csv":
        raise BadInput("The format is csv.")
    return "format" in request.GET


@require_safe
def costs_page(request: Request) -> HttpResponseBase:
    actor, (wanted, context) = request.actor, narrowed(request)
    if wanted is None:
        return render(request, "lab/costs.html", context, status=400)
    groupings: tuple[Grouping, ...] = get_args(Grouping)
    if (by := next((one for one in groupings if one == (request.GET.get("by") or "day")), None)) is None:
        raise BadInput(f"Costs are added up by {', '.join(groupings)}.")
    if _wants_csv(request):
        return export(request, costs_csv(actor, by, wanted), f"costs-by-{by}.csv")
    skip = query_number(request, "skip") or 0
    rows = list(reports.spent(actor, by, wanted, skip, PAGE_ROWS + 1))
    totals = reports.totals(actor, replace(wanted, book=None))
    named = reports.spender_names(row.key for row in rows)
    if by == "run":
        named = {uid: one.title for uid, one in titles(actor, list_runs(actor).filter(uid__in=named)).items()}
    context.update(
        by=by,
        budgets=standing(actor.workspace),
        groupings=groupings,
        rows=[(row, named.get(row.key, row.key)) for row in rows[:PAGE_ROWS]],
        spents=rows[:PAGE_ROWS],
        total=totals.pop(wanted.book or "real", None),
        others=[(book, BOOKS[book], other) for book, other in totals.items()],
        **_paging(skip, len(rows) > PAGE_ROWS),
    )
    return render(request, "lab/costs.html", context)


@require_safe
def run_cost_page(request: Request, run_id: str) -> HttpResponseBase:
    run = find_run(request.actor, run_id)
    if _wants_csv(request):
        return export(request, steps_csv(request.actor, run), f"costs-{run.uid}.csv")
    bill, skip, only_misses = reports.bill(run), query_number(request, "skip") or 0, "misses" in request.GET
    charges = bill.missed if only_misses else bill.charges
    lines = reports.lines(run, [charge for charge in charges[skip : skip + PAGE_ROWS] if charge.kind])
    context = {
        "run": run,
        "header": header(request.actor, run),
        "actor": request.actor,
        "tab": "cost",
        "bill": bill,
        "lines": lines,
        "spents": [line.spent for line in lines],
        "only_misses": only_misses,
        "tools": sorted(bill.profile.tools.items(), key=lambda pair: (-pair[1].usd, -pair[1].carried_tokens))[:10],
        **_paging(skip, len(charges) > skip + PAGE_ROWS),
    }
    return render(request, "lab/run_cost.html", context)


def _paging(skip: int, has_more: bool) -> dict[str, int | None]:
    return {"back": max(skip - PAGE_ROWS, 0) if skip else None, "on": skip + PAGE_ROWS if has_more else None}
