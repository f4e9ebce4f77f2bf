"""Writing a note on an event. A refusal keeps what was typed."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from access.errors import BadInput, Conflict
from agentops.web.errors import status_of
from agentops.web.pages.run import render_run
from agentops.web.requests import Request
from runs.annotating import annotate
from runs.finding import find_run


def add_note(request: Request, run_id: str, seq: int) -> HttpResponse:
    run = find_run(request.actor, run_id)
    # Signing in again halfway arrives here as a GET.
    if request.method == "POST":
        text = request.POST.get("text", "")
        try:
            annotate(request.actor, run.uid, seq, text)
        except (BadInput, Conflict) as refusal:
            return render_run(request, run, seq, {"refusal": str(refusal), "typed_note": text}, status_of(refusal))
    return redirect(reverse("event", args=[run.uid, seq]) + (f"?{request.GET.urlencode()}" if request.GET else ""))
