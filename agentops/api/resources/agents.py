"""Deployed agents and their versions. Code arrives only by the command line."""

from datetime import datetime
from typing import Annotated, Any, TypedDict

import msgspec
from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input, Number, Page, Reason
from runs.agents import versions
from runs.record.reading import MAX_SEQ
from runs.views.agents import VERSIONS_PAGE, version_rows


class Below(Input):
    cursor: Annotated[Number, Meta(description="The `next` of the page before.")] = MAX_SEQ


class Promotion(Reason):
    override: Annotated[bool, Meta(description="Even though its watch has not passed it.")] = False


class AgentJson(TypedDict):
    agent: str
    current: int | None


class Switched(AgentJson):
    changed: bool


class Stored(TypedDict):
    version: int
    at: datetime
    by: str
    unfinished_runs: int


@endpoint("GET agents/", Role.REVIEWER)
def get_agents(actor: Actor) -> list[AgentJson]:
    """The deployed agents."""
    return [{"agent": it.name, "current": it.current.number if it.current else None} for it in versions.agents(actor)]


@endpoint("GET agents/{agent}/", Role.REVIEWER)
def get_agent(actor: Actor, agent: str) -> dict[str, Any]:
    """The current version: its inputs, tools and limits, and the references of its files."""
    return get_agent_version(actor, agent, versions.find_version(actor.workspace, agent).number)


@endpoint("GET agents/{agent}/versions/", Role.REVIEWER)
def get_agent_versions(actor: Actor, agent: str, query: Below) -> Page[Stored]:
    """Its versions, newest first."""
    rows = version_rows(versions.find_version(actor.workspace, agent).agent, query.cursor)
    shown = [
        Stored(version=it.version.number, at=it.version.created_at, by=it.by, unfinished_runs=it.unfinished)
        for it in rows
    ]
    return Page(shown, str(shown[-1]["version"]) if len(shown) == VERSIONS_PAGE else None)


@endpoint("GET agents/{agent}/versions/{version}/", Role.REVIEWER)
def get_agent_version(actor: Actor, agent: str, version: int) -> dict[str, Any]:
    """One version."""
    found = versions.find_version(actor.workspace, agent, version)
    definition = msgspec.structs.asdict(versions.definition_of(actor.workspace, found))
    shown = ("description", "model", "rules", "inputs", "limits", "context", "phases", "metrics", "deliverable")
    tools = {
        name: {"effect": tool.effect, "description": tool.description, "parameters": tool.parameters}
        | {"approval": tool.approval, "label": tool.label or None}
        for name, tool in definition["tools"].items()
    }
    files = {path: ref for path, (ref, _) in found.files.items()}
    return {
        "agent": agent,
        "version": version,
        **{key: definition[key] for key in shown},
        "tools": tools,
        "files": files,
    }


@endpoint("POST agents/{agent}/versions/{version}/promote/", Role.ADMIN)
def promote_version(actor: Actor, agent: str, version: int, body: Promotion) -> Switched:
    """Make a stored version the one that new runs use."""
    current, changed = versions.promote(actor, agent, version, body.reason, override=body.override)
    return {"agent": agent, "current": current.number, "changed": changed}


@endpoint("POST agents/{agent}/revert/", Role.ADMIN)
def revert_version(actor: Actor, agent: str, body: Reason) -> Switched:
    """Go back to the version that was current before."""
    current, changed = versions.revert(actor, agent, body.reason)
    return {"agent": agent, "current": current.number, "changed": changed}
