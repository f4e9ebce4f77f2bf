"""What the model saw."""

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access import audit
from agentops.web.requests import Request, query_number
from agentops.web.streaming import attachment
from runs.finding import find_run
from runs.models import Run
from runs.record.events import Event, ModelReplied
from runs.record.prompts import request_answered_by
from runs.record.reading import event_at, load_state, reply_at
from runs.views.seen import require_answer, seen


@require_safe
def prompt_page(request: Request, run_id: str, step: int | None = None, seq: int = 0) -> HttpResponse:
    run = find_run(request.actor, run_id)
    event = _answer(run, step, seq)
    context = {
        "run": run,
        "event": event,
        "payload": event.payload,
        "left_behind": load_state(run).is_abandoned(event.seq),
        "step": event.step if isinstance(event.payload, ModelReplied) else None,
        "seen": seen(run, event, query_number(request, "from") or 1),
    }
    return render(request, "runs/prompt.html", context)


@require_safe
def download_prompt(request: Request, run_id: str, step: int | None = None, seq: int = 0) -> HttpResponseBase:
    run = find_run(request.actor, run_id)
    event = _answer(run, step, seq)
    body = request_answered_by(run, event).body
    which = f"step-{event.step}" if isinstance(event.payload, ModelReplied) else f"summary-{event.seq}"
    audit.record_export(request.actor, "prompt", f"{run.uid}, {which}")
    return attachment(request, iter([body]), len(body), f"{run.uid}-{which}.json")


def _answer(run: Run, step: int | None, seq: int) -> Event:
    event = event_at(run, seq) if step is None else reply_at(run, step)
    require_answer(event)
    return event
