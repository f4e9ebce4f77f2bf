"""A run's messages as a download, and going on with an imported run."""

from secrets import token_hex
from typing import Any

from django.http import HttpResponseBase
from django.views.decorators.http import require_safe

from access.errors import BadInput
from agentops.web.forms.reading import cleaned
from agentops.web.forms.starting import StartForm
from agentops.web.requests import Request, query_number
from agentops.web.streaming import spooled_attachment
from runs.agents.versions import agents, definition_of, find_version
from runs.ingest.exporting import export_messages
from runs.models import Run
from runs.operating import forking
from runs.operating.adopting import Adopter
from runs.operating.moving import Move


@require_safe
def download_messages(request: Request, run_id: str) -> HttpResponseBase:
    pieces = export_messages(request.actor, run_id)
    return spooled_attachment(request, lambda file: file.writelines(pieces), f"{run_id}.messages.json")


def continue_imported(request: Request, run: Run, context: dict[str, Any]) -> Run | None:
    """The work of the fork page for an imported run: first the step and the agent, then that agent's form."""
    actor, name, step = request.actor, request.GET.get("agent"), query_number(request, "step")
    context.update(agents=list(agents(actor)), chosen=name, step=run.steps if step is None else step)
    if not name:
        if request.method == "POST":
            raise BadInput("Choose the agent that is to go on with this run.")
        return None
    version = find_version(actor.workspace, name)
    definition = definition_of(actor.workspace, version)
    form = StartForm(request.POST if request.method == "POST" else None, definition)
    form.fields["goal"].widget.attrs.update(required=False, autofocus=False)
    context.update(form=form, definition=definition, key=request.POST.get("key") or token_hex(16))
    if not form.is_bound:
        return None
    typed = cleaned(form)
    return forking.fork(
        actor,
        run.uid,
        step=context["step"],
        adopter=Adopter(name, form.inputs()),
        goal=typed["goal"].strip() or None,
        move=Move(version.number, endpoint=typed["endpoint"]),
        key=context["key"],
    )
