"""Rollback, fork and a new version. Each page says what its button will do, and a refusal keeps what was typed."""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from secrets import token_hex
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access.errors import BadInput, Conflict, Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.operating import ForkForm, ReviseForm, RollbackForm
from agentops.web.forms.reading import cleaned
from agentops.web.pages.transcripts import continue_imported
from agentops.web.requests import Request, query_number
from compaction.messages import Span
from runs import curating
from runs.finding import find_run
from runs.models import Run
from runs.operating import forking, revising, rollback
from runs.operating.points import find_point
from runs.record.fold_memory import MOST_PINS
from runs.record.journal import Journal
from runs.views.agents import version_numbers
from runs.views.branching import checkpoint_page, editable_texts, shown_effects, shown_pins
from runs.views.excerpts import visible
from runs.views.overview import header

Context = dict[str, Any]
_PIN = re.compile(r"(\w{1,32}):([0-9]{1,12}):([0-9]{1,12})", re.ASCII)


@require_http_methods(["GET", "HEAD", "POST"])
def roll_back(request: Request, run_id: str) -> HttpResponse:
    run, at = _open(request, run_id, "roll a run back"), _point_asked(request)

    def work(context: Context) -> Run | None:
        if not at and request.method != "POST":
            context["checkpoints"] = checkpoint_page(run, query_number(request, "before"))
            return None
        preview = rollback.preview(request.actor, run_id, **at)
        form = RollbackForm(_posted(request))
        context.update(preview=preview, point=preview.point, effects=shown_effects(run, preview.effects), form=form)
        context.update(undone=request.POST.getlist("undo"), dropped=request.POST.getlist("drop"))
        if not form.is_bound:
            return None
        done = rollback.roll_back(request.actor, run_id, **at, **cleaned(form))
        messages.success(request, f"Rolled back to step {preview.point.step:,}.")
        return done

    return _respond(request, run, "rollback", work)


@require_http_methods(["GET", "HEAD", "POST"])
def fork(request: Request, run_id: str) -> HttpResponse:
    run, at = find_run(request.actor, run_id), _point_asked(request)
    request.actor.require(Role.OPERATOR, "fork a run")
    if run.status == "imported":
        return _respond(request, run, "continue", partial(continue_imported, request, run))

    def work(context: Context) -> Run | None:
        if not at and request.method != "POST":
            context["checkpoints"] = checkpoint_page(run, query_number(request, "before"))
            return None
        point = find_point(run, **at)
        texts = editable_texts(run, point.state)
        form = ForkForm(_posted(request), point.state, version_numbers(run), {**texts, "key": token_hex(16)})
        context.update(point=point, form=form, texts=texts)
        pins = _pins(request, run)
        context["pins"] = shown_pins(run, pins)
        if not form.is_bound:
            return None
        typed = cleaned(form)
        changed = {name: typed[name] for name in texts if typed[name] not in ("", texts[name])}
        return forking.fork(
            request.actor,
            run_id,
            seq=point.seq,
            goal=changed.get("goal"),
            instructions=changed.get("instructions"),
            move=form.move(),
            limits=form.limits(),
            pins=pins,
            stub_effects=typed["stub_effects"],
            reason=typed["reason"],
            key=typed["key"],
        )

    return _respond(request, run, "fork", work)


@require_http_methods(["GET", "HEAD", "POST"])
def revise(request: Request, run_id: str) -> HttpResponse:
    run = _open(request, run_id, "change a run's goal")

    def work(context: Context) -> Run | None:
        draft = revising.draft(request.actor, run_id)
        form = ReviseForm(
            _posted(request), initial={name: visible(text) for name, text in asdict(draft.handoff).items()}
        )
        context.update(obstacle=draft.obstacle, form=form)
        if not form.is_bound:
            return None
        typed = cleaned(form)
        return revising.revise(request.actor, run_id, typed["goal"], form.handoff(), typed["reason"])

    return _respond(request, run, "revise", work)


def _open(request: Request, run_id: str, action: str) -> Run:
    run = find_run(request.actor, run_id)
    request.actor.require(Role.OPERATOR, action)
    if run.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so it has no tools to go on with.")
    return run


def _posted(request: Request) -> Any:
    return request.POST if request.method == "POST" else None


def _point_asked(request: Request) -> dict[str, Any]:
    return {name: number for name in ("step", "seq") if (number := query_number(request, name)) is not None}


def _pins(request: Request, run: Run) -> list[Span]:
    if len(asked := request.GET.getlist("pin")) > MOST_PINS:
        raise BadInput(f"A run holds {MOST_PINS} pins.")
    pins = []
    for text in asked:
        if not (found := _PIN.fullmatch(text)):
            raise BadInput("A pin is written REF:START:END.")
        pins.append(curating.pinnable(request.actor, Journal(run), found[1], int(found[2]), int(found[3])))
    return pins


def _respond(request: Request, run: Run, page: str, work: Callable[[Context], Run | None]) -> HttpResponse:
    """`work` fills the context as it goes, so a refusal shows all that it got to. It returns the run to go to."""
    context: Context = {"run": run}
    status = 200
    try:
        if done := work(context):
            return redirect("run", done.uid)
    except Refusal as refusal:
        context["refusal"], status = str(refusal), status_of(refusal)
    context["header"] = header(request.actor, run)
    return render(request, f"runs/operating/{page}.html", context, status=status)
