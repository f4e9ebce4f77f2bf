"""Pause, cancel, rerun and settle. A refusal shows the run again, with what was typed still in its form."""

from collections.abc import Callable
from typing import TypeVar

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from access.errors import Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import HoursForm, SettleForm, StopForm
from agentops.web.pages.run import render_run
from agentops.web.requests import Request
from runs import actions
from runs.finding import find_run
from runs.money import waiting

Form = TypeVar("Form", bound=forms.Form)


def pause(request: Request, run_id: str) -> HttpResponse:
    return _steer(request, run_id, StopForm, lambda form: actions.pause(request.actor, run_id, **form.cleaned_data))


def cancel(request: Request, run_id: str) -> HttpResponse:
    return _steer(request, run_id, StopForm, lambda form: actions.cancel(request.actor, run_id, **form.cleaned_data))


def rerun(request: Request, run_id: str) -> HttpResponse:
    return _steer(request, run_id, StopForm, lambda form: actions.rerun(request.actor, run_id, **form.cleaned_data))


def set_off_peak(request: Request, run_id: str) -> HttpResponse:
    return _steer(
        request, run_id, HoursForm, lambda form: waiting.set_off_peak(request.actor, run_id, **form.cleaned_data)
    )


def settle(request: Request, run_id: str) -> HttpResponse:
    return _steer(request, run_id, SettleForm, lambda form: actions.settle(request.actor, run_id, **form.cleaned_data))


def _steer(request: Request, run_id: str, kind: type[Form], act: Callable[[Form], object]) -> HttpResponse:
    # Signing in again halfway, or reopening a refused form's address, arrives here as a GET.
    if request.method != "POST":
        return redirect("run", find_run(request.actor, run_id).uid)
    run = find_run(request.actor, run_id)
    request.actor.require(Role.OPERATOR, "steer a run")
    form = kind(request.POST)
    try:
        cleaned(form)
        act(form)
    except Refusal as refusal:
        run = find_run(request.actor, run_id)
        extra = {"refusal": str(refusal), "typed": request.POST.dict(), "refused": request.path.split("/")[-2]}
        return render_run(request, run, extra=extra, status=status_of(refusal))
    # A form on another page, such as a rollback's or a parent's, asks to go back there.
    back = request.POST.get("next", "")
    if back.startswith("/runs/") and back.isprintable() and url_has_allowed_host_and_scheme(back, None):
        return redirect(back)
    return redirect("run", run.uid)
