"""Speaking to the agent, pinning, and correcting a compaction. A refusal keeps what was typed."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from access.errors import Refusal
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.steering import CorrectionForm, PinForm, RestoreForm, RetireForm, StopForm, TellForm
from agentops.web.pages.memory import render_memory
from agentops.web.pages.run import render_run
from agentops.web.requests import Request, query_number
from runs import curating
from runs.finding import find_run
from runs.operating import effects
from runs.views.telling import when_told

_TELLING = {
    "message": (curating.say, "Message sent."),
    "rule": (curating.add_rule, "Rule added."),
}


def tell(request: Request, run_id: str) -> HttpResponse:
    def act() -> str:
        values = cleaned(TellForm(request.POST))
        send, done = _TELLING[values["kind"]]
        return f"{done} {when_told(send(request.actor, run_id, values['text']))}"

    return _curate(request, run_id, act)


def promote(request: Request, run_id: str, seq: int) -> HttpResponse:
    def act() -> str:
        return f"The note is now a rule. {when_told(curating.promote_note(request.actor, run_id, seq))}"

    return _curate(request, run_id, act)


def retire(request: Request, run_id: str) -> HttpResponse:
    def act() -> str:
        run = curating.retire_rule(request.actor, run_id, **cleaned(RetireForm(request.POST)))
        return f"Rule retired. {when_told(run)}"

    return _curate(request, run_id, act)


def allow(request: Request, run_id: str, seq: int) -> HttpResponse:
    def act() -> str:
        run = effects.allow_again(request.actor, run_id, seq, **cleaned(StopForm(request.POST)))
        told = "Send the agent a message to make it go on." if run.status == "completed" else when_told(run)
        return f"The call may be made once more. {told}"

    return _curate(request, run_id, act, event=seq)


def pin(request: Request, run_id: str) -> HttpResponse:
    def act() -> str:
        values = cleaned(PinForm(request.POST))
        curating.pin(request.actor, run_id, values["ref"], values["start"] or 0, values["end"])
        return "Pinned. It takes effect at the next compaction."

    return _curate(request, run_id, act)


def unpin(request: Request, run_id: str) -> HttpResponse:
    def act() -> str:
        curating.unpin(request.actor, run_id, cleaned(PinForm(request.POST))["ref"])
        return "Unpinned. The next compaction may drop it."

    return _curate(request, run_id, act)


def restore(request: Request, run_id: str, seq: int) -> HttpResponse:
    def act() -> str:
        item = cleaned(RestoreForm(request.POST))["item"]
        return f"Restored and pinned. {when_told(curating.restore(request.actor, run_id, seq, item))}"

    return _curate(request, run_id, act, event=seq)


def correct(request: Request, run_id: str, seq: int) -> HttpResponse:
    def act() -> str:
        text = cleaned(CorrectionForm(request.POST))["text"]
        return f"Summary corrected. {when_told(curating.correct_summary(request.actor, run_id, seq, text))}"

    # The form stands in the summary's inspector and in its compaction's.
    return _curate(request, run_id, act, event=query_number(request, "at") or seq)


def _curate(request: Request, run_id: str, act: Callable[[], str], event: int | None = None) -> HttpResponse:
    """`act` says what it did. Either way the answer is that event in the inspector, or else the Memory view."""
    run = find_run(request.actor, run_id)
    back = reverse("memory", args=[run.uid]) if event is None else reverse("event", args=[run.uid, event])
    kept = request.GET.copy()
    kept.pop("at", None)
    back += f"?{kept.urlencode()}" if kept else ""
    # Signing in again halfway, or reopening a refused form's address, arrives here as a GET.
    if request.method != "POST":
        return redirect(back)
    try:
        messages.success(request, act())
    except Refusal as refusal:
        extra, status = {"refusal": str(refusal), "typed": request.POST.dict()}, status_of(refusal)
        if event is None:
            return render_memory(request, run, extra, status)
        return render_run(request, run, event, extra, status)
    return redirect(back)
