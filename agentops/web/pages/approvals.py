"""The inbox, and deciding on a request for approval. A refusal keeps what was typed."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from access.errors import BadInput, Refusal
from agentops.web.errors import status_of
from agentops.web.forms import DecisionForm, cleaned
from agentops.web.requests import Ordinal, Request, query_number
from runs.describing import counted
from runs.finding import find_run
from runs.record.reading import event_at
from runs.review import approvals, items
from runs.views.approvals import PAGE_REQUESTS, detail, inbox


def inbox_page(request: Request) -> HttpResponse:
    refused: dict[str, Any] = {}
    status = 200
    if request.method == "POST":
        try:
            _decide_chosen(request)
            return redirect("inbox")
        except Refusal as refusal:
            refused = {"refusal": str(refusal), "typed": request.POST.dict(), "chosen": request.POST.getlist("chosen")}
            status = status_of(refusal)
    context = {"inbox": inbox(request.actor, query_number(request, "skip") or 0), **refused}
    return render(request, "approvals/inbox.html", context, status=status)


def _decide_chosen(request: Request) -> None:
    values = cleaned(DecisionForm(request.POST))
    chosen = [re.fullmatch(rf"(\w+)/({Ordinal.regex})", item) for item in request.POST.getlist("chosen")]
    if not 0 < len(chosen) <= PAGE_REQUESTS or not all(chosen) or values["verb"] not in ("approve", "reject"):
        raise BadInput(f"Tick from 1 to {PAGE_REQUESTS} requests, then approve or reject them.")
    approved = values["verb"] == "approve"
    requests = [(match[1], int(match[2])) for match in chosen if match]
    outcomes = approvals.decide_many(request.actor, requests, approved, values["reason"])
    refusals = [outcome.refusal for outcome in outcomes if outcome.refusal]
    if done := len(outcomes) - len(refusals):
        messages.success(request, f"{'Approved' if approved else 'Rejected'} {counted(done, 'call')}.")
    if refusals:
        raise BadInput(f"{counted(len(refusals), 'request')} could not be decided. {' '.join(dict.fromkeys(refusals))}")


def approval_page(request: Request, run_id: str, seq: int) -> HttpResponse:
    run = find_run(request.actor, run_id)
    refusal = None
    if request.method == "POST":
        try:
            messages.success(request, _decide(request, run_id, seq))
            return redirect("inbox")
        except Refusal as raised:
            refusal = raised
    view = detail(request.actor, run, seq)
    if view is None:
        if refusal:
            raise refusal
        return redirect("event", run.uid, event_at(run, seq).seq)
    context = {"run": run, "view": view, "refusal": str(refusal or ""), "typed": request.POST.dict()}
    return render(request, "approvals/request.html", context, status=status_of(refusal) if refusal else 200)


def _decide(request: Request, run_id: str, seq: int) -> str:
    actor, values = request.actor, cleaned(DecisionForm(request.POST))
    if values["verb"] == "reassign":
        items.reassign(actor, run_id, seq, values["to"])
        return f"Assigned to {values['to']}."
    if values["verb"] == "reject":
        approvals.reject(actor, run_id, seq, values["reason"])
        return "Rejected. The agent is told why."
    edited = values["verb"] == "edit"
    view = None if edited or not values["arguments"] else detail(actor, find_run(actor, run_id), seq)
    # The wrong button must not approve the very arguments that the person was correcting.
    if view and values["arguments"].split() != (view.editable or "").split():
        raise BadInput("You have changed the arguments. Use “Approve with these”, or undo the change.")
    approvals.approve(actor, run_id, seq, values["reason"], values["arguments"] if edited else None)
    return "Approved with your arguments." if edited else "Approved."
