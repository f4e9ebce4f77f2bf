"""Deciding on a request for approval, and answering a question. A refusal keeps what was typed."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from access.actors import Actor
from access.errors import BadInput, Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import Text, cleaned
from agentops.web.forms.steering import DecisionForm
from agentops.web.requests import Request
from runs.finding import find_run
from runs.models import Run
from runs.record.reading import event_at
from runs.review import approvals, items
from runs.views.approvals import answer_text, detail, question


class AnswerForm(forms.Form):
    # Counted from 1. A browser would change the line breaks of the option's own text.
    option = forms.IntegerField(required=False)
    text = Text(required=False)


def approval_page(request: Request, run_id: str, seq: int) -> HttpResponse:
    return _item_page(request, find_run(request.actor, run_id), seq, _decide, detail, "approvals/request.html")


def question_page(request: Request, run_id: str, seq: int) -> HttpResponse:
    return _item_page(request, find_run(request.actor, run_id), seq, _answer, question, "approvals/question.html")


def _item_page(
    request: Request,
    run: Run,
    seq: int,
    act: Callable[[Request, Run, int], str],
    view_of: Callable[[Actor, Run, int], object],
    template: str,
) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            messages.success(request, (_reassign if request.POST.get("verb") == "reassign" else act)(request, run, seq))
            return redirect("inbox")
        except Refusal as raised:
            refusal = raised
    view = view_of(request.actor, run, seq)
    if view is None:
        if refusal:
            raise refusal
        return redirect("event", run.uid, event_at(run, seq).seq)
    context = {"run": run, "view": view, "refusal": str(refusal or ""), "typed": request.POST.dict()}
    return render(request, template, context, status=status_of(refusal) if refusal else 200)


def _reassign(request: Request, run: Run, seq: int) -> str:
    to = cleaned(DecisionForm(request.POST))["to"]
    items.reassign(request.actor, run.uid, seq, to)
    return f"Assigned to {to}."


def _decide(request: Request, run: Run, seq: int) -> str:
    actor, values = request.actor, cleaned(DecisionForm(request.POST))
    if values["verb"] == "reject":
        approvals.reject(actor, run.uid, seq, values["reason"])
        return "Rejected. The agent is told why."
    edited = values["verb"] == "edit"
    view = None if edited or not values["arguments"] else detail(actor, run, seq)
    # The wrong button must not approve the very arguments that the person was correcting.
    if view and values["arguments"].split() != (view.editable or "").split():
        raise BadInput("You have changed the arguments. Use “Approve with these”, or undo the change.")
    approvals.approve(actor, run.uid, seq, values["reason"], values["arguments"] if edited else None)
    return "Approved with your arguments." if edited else "Approved."


def _answer(request: Request, run: Run, seq: int) -> str:
    values = cleaned(AnswerForm(request.POST))
    items.answer(request.actor, run.uid, seq, answer_text(run, seq, values["option"], values["text"]))
    return "The agent gets your answer."
