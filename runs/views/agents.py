"""Agents as their pages show them."""

from dataclasses import dataclass

import msgspec
from django.db.models import Count

from access.actors import Actor, actor_names
from access.models import Workspace
from evidence.models import Evidence
from runs.agents.definition import Definition
from runs.agents.versions import FileChange, agents, differences
from runs.models import Agent, AgentVersion, Run
from runs.record.state import FINAL
from runs.views.excerpts import Shelf, excerpt_of

MAX_FILES = 200
VERSIONS_PAGE = 50
_DEFINITION_BYTES = 256 * 1024
_DIFF_ROOM = 120_000
_LINE_ROOM = 2_000
# What the markup around a line weighs.
_LINE_WEIGHT = 40
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class Card:
    agent: Agent
    # None when it cannot be read at a glance.
    definition: Definition | None


@dataclass(frozen=True)
class ShownChange:
    change: FileChange
    # Each line's kind and text.
    lines: list[tuple[str, str]]
    cut: bool


@dataclass(frozen=True)
class VersionRow:
    version: AgentVersion
    by: str
    unfinished: int


def version_rows(agent: Agent, below: int | None = None) -> list[VersionRow]:
    """Newest first."""
    stored = agent.versions.defer("files").order_by("-number")
    found = list((stored if below is None else stored.filter(number__lt=below))[:VERSIONS_PAGE])
    runs = Run.objects.filter(workspace=agent.workspace_id, agent_name=agent.name).exclude(status__in=FINAL)
    unfinished = dict(runs.values_list("agent_version").annotate(Count("pk")))
    names = actor_names(version.created_by for version in found)
    return [VersionRow(v, names.get(v.created_by, v.created_by), unfinished.get(v.number, 0)) for v in found]


def version_numbers(run: Run) -> list[int]:
    """The newest versions of the run's agent, to move it to."""
    versions = AgentVersion.objects.filter(agent__workspace=run.workspace_id, agent__name=run.agent_name)
    return list(versions.order_by("-number").values_list("number", flat=True)[:VERSIONS_PAGE])


def agent_cards(actor: Actor) -> list[Card]:
    found = {agent: agent.current.definition_ref for agent in agents(actor) if agent.current}
    shelf = Shelf(actor.workspace, found.values())
    return [Card(agent, _definition(shelf.read(ref, 0, _DEFINITION_BYTES)[0])) for agent, ref in found.items()]


def _definition(content: bytes) -> Definition | None:
    try:
        return msgspec.json.decode(content, type=Definition)
    except msgspec.DecodeError:
        return None


def files_of(workspace: Workspace, version: AgentVersion) -> list[tuple[str, str, int]]:
    """The path, reference and size of each of the first files."""
    refs = {path: ref for path, (ref, _) in sorted(version.files.items())[:MAX_FILES]}
    sizes = dict(Evidence.objects.filter(workspace=workspace, ref__in=refs.values()).values_list("ref", "size"))
    return [(path, ref, sizes.get(ref, 0)) for path, ref in refs.items()]


def bounded_differences(workspace: Workspace, old: AgentVersion, new: AgentVersion) -> list[ShownChange]:
    shown, room = [], _DIFF_ROOM
    for change in differences(workspace, old, new):
        lines = []
        for line in change.lines or ():
            if room <= 0:
                break
            excerpt = excerpt_of("", line, _LINE_ROOM)
            lines.append((_LINE_KINDS.get(line[:1], "same"), excerpt.text + ("…" if excerpt.cut else "")))
            room -= excerpt.weight + _LINE_WEIGHT
        shown.append(ShownChange(change, lines, len(lines) < len(change.lines or ())))
    return shown
