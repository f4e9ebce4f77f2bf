"""The inbox, and what is done to many of its items at once. A refusal keeps what was typed and ticked."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from access.errors import BadInput, Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import DecisionForm
from agentops.web.requests import Ordinal, Request, query_number
from runs.describing import counted
from runs.review import approvals, items
from runs.views.approvals import PAGE_REQUESTS, inbox


def inbox_page(request: Request) -> HttpResponse:
    refused: dict[str, Any] = {}
    status = 200
    if request.method == "POST":
        try:
            _act_on_chosen(request)
            return redirect(request.get_full_path())
        except Refusal as refusal:
            refused = {"refusal": str(refusal), "typed": request.POST.dict(), "chosen": request.POST.getlist("chosen")}
            status = status_of(refusal)
    kind, mine = request.GET.get("kind", ""), bool(request.GET.get("mine"))
    found = inbox(request.actor, query_number(request, "skip") or 0, kind, mine)
    context = {
        "inbox": found,
        "kind": kind,
        "mine": mine,
        "may_act": found.any_mine or request.actor.is_admin,
        **refused,
    }
    return render(request, "approvals/inbox.html", context, status=status)


def _act_on_chosen(request: Request) -> None:
    values = cleaned(DecisionForm(request.POST))
    keys = [re.fullmatch(rf"(\w+)/({Ordinal.regex})", item) for item in request.POST.getlist("chosen")]
    if not 0 < len(keys) <= PAGE_REQUESTS or not all(keys) or values["verb"] == "edit":
        raise BadInput(f"Tick from 1 to {PAGE_REQUESTS} items, then approve, reject or reassign them.")
    chosen = [(match[1], int(match[2])) for match in keys if match]
    if values["verb"] == "reassign":
        refusals = _reassign(request, chosen, values["to"])
        said, failed = f"Assigned {counted(len(chosen) - len(refusals), 'item')} to {values['to']}.", "reassigned"
    else:
        approved = values["verb"] == "approve"
        outcomes = approvals.decide_many(request.actor, chosen, approved, values["reason"])
        refusals = [outcome.refusal for outcome in outcomes if outcome.refusal]
        said = f"{'Approved' if approved else 'Rejected'} {counted(len(chosen) - len(refusals), 'call')}."
        failed = "decided"
    if len(refusals) < len(chosen):
        messages.success(request, said)
    if refusals:
        raise BadInput(f"{counted(len(refusals), 'item')} could not be {failed}. {' '.join(dict.fromkeys(refusals))}")


def _reassign(request: Request, chosen: list[tuple[str, int]], to: str) -> list[str]:
    """Returns the refusals. One does not stop the others."""
    if not to:
        raise BadInput("Choose whom to hand them to.")
    refusals = []
    for run_id, seq in chosen:
        try:
            items.reassign(request.actor, run_id, seq, to)
        except Refusal as refusal:
            refusals.append(str(refusal))
    return refusals
