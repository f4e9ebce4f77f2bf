"""Agents, their versions, and starting a run."""

import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from access.actors import actor_names
from access.errors import Refusal
from access.models import Role
from agentops.web.errors import status_of
from agentops.web.forms.reading import cleaned
from agentops.web.forms.starting import StartForm
from agentops.web.requests import Request, query_number
from runs import actions
from runs.agents.contracts import DEFAULT_CONTRACT
from runs.agents.definition import Definition
from runs.agents.versions import definition_of, find_version
from runs.finding import RunFilter
from runs.models import Hold
from runs.schedules.showing import summaries
from runs.views.agents import agent_cards, bounded_differences, files_of
from runs.views.excerpts import Excerpt, excerpt_of
from runs.views.holds import shown_holds
from runs.views.listing import run_page

_INSTRUCTIONS_ROOM = 20_000
_CONTRACT_ROOM = 6_000
_RECENT_RUNS = 5
_RECENT_VERSIONS = 20


@require_safe
def agent_list(request: Request) -> HttpResponse:
    return render(request, "agents/list.html", {"cards": agent_cards(request.actor)})


@require_safe
def agent_page(request: Request, name: str, number: int | None = None) -> HttpResponse:
    workspace = request.actor.workspace
    version = find_version(workspace, name, number)
    # Up to a few past the one shown, so that every version can be reached.
    nearby = version.agent.versions.filter(number__lte=version.number + _RECENT_VERSIONS // 2).defer("files")
    versions = list(nearby.order_by("-number")[:_RECENT_VERSIONS])
    names = actor_names(other.created_by for other in versions)
    definition = definition_of(workspace, version)
    files = files_of(workspace, version)
    context = {
        "agent": version.agent,
        "version": version,
        "versions": [(other, names.get(other.created_by, other.created_by)) for other in versions],
        "definition": definition,
        "instructions": excerpt_of(version.definition_ref, definition.instructions, _INSTRUCTIONS_ROOM),
        # As lists: in a template, a tool or an input named "items" would hide the method.
        "tools": list(definition.tools.items()),
        "inputs": list(definition.inputs.items()),
        "guides": list(definition.guides.items()),
        "subtasks": [
            (name, one, _contract(one.result or DEFAULT_CONTRACT)) for name, one in definition.subtasks.items()
        ],
        "contract": definition.result and _contract(definition.result),
        "phases": list(definition.phases.items()),
        "holds": [shown for shown in shown_holds(request.actor, name) if _reaches(shown.hold, definition)],
        "tool_names": list(definition.tools),
        "schedules": summaries(request.actor, agent=name),
        "files": files,
        "more_files": len(version.files) - len(files),
        "page": run_page(request.actor, RunFilter(agent=name, evaluation=""), size=_RECENT_RUNS),
    }
    return render(request, "agents/agent.html", context)


def _contract(schema: dict[str, Any]) -> Excerpt:
    return excerpt_of("", json.dumps(schema, indent=2, ensure_ascii=False), _CONTRACT_ROOM)


def _reaches(hold: Hold, definition: Definition) -> bool:
    return bool(hold.agent) or not hold.tool or hold.tool in definition.tools


@require_safe
def compare(request: Request, name: str) -> HttpResponse:
    workspace = request.actor.workspace
    new = find_version(workspace, name, query_number(request, "new"))
    old_number = query_number(request, "old")
    old = find_version(workspace, name, max(new.number - 1, 1) if old_number is None else old_number)
    context = {
        "agent": new.agent,
        "old": old,
        "new": new,
        "numbers": list(new.agent.versions.order_by("-number").values_list("number", flat=True)),
        "changes": bounded_differences(workspace, old, new),
    }
    return render(request, "agents/compare.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: Request, name: str) -> HttpResponse:
    actor = request.actor
    version = find_version(actor.workspace, name, query_number(request, "version"))
    actor.require(Role.OPERATOR, "start a run")
    definition = definition_of(actor.workspace, version)
    form = StartForm(request.POST if request.method == "POST" else None, definition)
    context = {"agent": version.agent, "version": version, "definition": definition, "form": form}
    if not form.is_bound:
        return render(request, "agents/start.html", context)
    try:
        cleaned(form)
        goal, chosen = form.cleaned_data["goal"], {part: form.cleaned_data[part] for part in ("endpoint", "off_peak")}
        run = actions.start_run(actor, name, goal, form.inputs(), version=version.number, **chosen)
    except Refusal as refusal:
        return render(request, "agents/start.html", {**context, "refusal": str(refusal)}, status=status_of(refusal))
    return redirect("run", run.uid)
