"""The briefing that comes before a resume, and the resume drill."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from access.errors import Conflict, Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.operating import ResumeForm
from agentops.web.forms.reading import cleaned
from agentops.web.requests import Request
from runs import actions
from runs.finding import find_run
from runs.operating.briefing import briefing
from runs.operating.drill import drill
from runs.operating.points import checkpoints
from runs.views.agents import version_numbers
from runs.views.overview import Header, header

# A drill reads the whole record, which past this size is too slow for a request.
MOST_DRILLED_EVENTS = 20_000
_MOST_FAILURES = 100


@require_http_methods(["GET", "HEAD", "POST"])
def resume(request: Request, run_id: str) -> HttpResponse:
    actor = request.actor
    head = header(actor, run := find_run(actor, run_id))
    form = ResumeForm(request.POST if request.method == "POST" else None, head.state, version_numbers(run))
    refusal, status = "", 200
    if form.is_bound:
        actor.require(Role.OPERATOR, "resume a run")
        try:
            _resume(request, head, form)
            return redirect("run", run.uid)
        except Refusal as error:
            refusal, status = str(error), status_of(error)
    elif limit := head.situation.limit_to_raise:
        # Another policy may fit the budget as it is.
        form.fields[limit].widget.attrs.update(required=limit != "budget_tokens", placeholder="")
    context = {"run": run, "header": head, "briefing": briefing(actor, run_id), "form": form, "refusal": refusal}
    return render(request, "runs/operating/resume.html", context, status=status)


def _resume(request: Request, head: Header, form: ResumeForm) -> None:
    typed = cleaned(form)
    actions.resume(
        request.actor,
        head.run.uid,
        form.limits(),
        move=form.move(),
        note=typed["note"],
        reason=typed["reason"],
        seen=typed["seen"],
    )


@require_safe
def drill_page(request: Request, run_id: str) -> HttpResponse:
    run = find_run(request.actor, run_id)
    if run.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so it cannot be resumed.")
    too_long = run.head_seq > MOST_DRILLED_EVENTS
    done = drill(request.actor, run_id) if "start" in request.GET and not too_long else None
    context = {
        "run": run,
        "header": header(request.actor, run),
        "checkpoints": done.checkpoints if done else checkpoints(run).count(),
        "too_long": too_long,
        "drill": done,
        "failures": done.failures[:_MOST_FAILURES] if done else [],
    }
    return render(request, "runs/operating/drill.html", context)
