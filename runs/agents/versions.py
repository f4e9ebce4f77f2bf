"""Deployed agents: immutable versions, code included, that any worker can unpack."""

import difflib
import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import connections
from django.db.models import QuerySet

from access.actors import Actor
from access.errors import NotFound
from access.models import Role, Workspace
from access.transactions import write_transaction
from evidence import writing
from evidence.reading import Texts, originals
from runs.agents.definition import Definition
from runs.agents.files import write_files
from runs.agents.folder import Folder
from runs.models import Agent, AgentVersion

# Comparing lines is quadratic at worst, so larger files are only reported as changed.
MAX_DIFF_BYTES = 200_000


def deploy(actor: Actor, folder: Folder) -> tuple[AgentVersion, bool]:
    """Makes the folder its agent's current version. Also says whether that version is new."""
    actor.require(Role.ADMIN, "deploy an agent")
    workspace = actor.workspace
    definition = writing.prepare(workspace, msgspec.json.encode(folder.definition), writing.JSON)
    drafts = {path: writing.prepare(workspace, content) for path, content in sorted(folder.files.items())}
    contents = [definition.blob_digest.hex(), {path: draft.blob_digest.hex() for path, draft in drafts.items()}]
    digest = workspace.digest(msgspec.json.encode(contents)).hex()
    with write_transaction():
        agent, _ = Agent.objects.select_for_update().get_or_create(workspace=workspace, name=folder.definition.name)
        version = agent.versions.filter(digest=digest).first()
        created = version is None
        if version is None:
            with connections["default"].cursor() as cursor:
                writing.insert(cursor, workspace, [definition, *drafts.values()])
            version = agent.versions.create(
                number=agent.versions.count() + 1,
                digest=digest,
                definition_ref=definition.ref,
                files={path: [draft.ref, draft.blob_digest.hex()] for path, draft in drafts.items()},
                created_by=actor.id,
            )
        agent.current = version
        agent.save(update_fields=["current"])
    return version, created


def agents(actor: Actor) -> QuerySet[Agent]:
    return Agent.objects.filter(workspace=actor.workspace).select_related("current").order_by("name")


def find_version(workspace: Workspace, name: str, number: int | None = None) -> AgentVersion:
    """The current version, unless a number is given."""
    agent = Agent.objects.filter(workspace=workspace, name=name).first() if name.isprintable() else None
    if agent is None:
        raise NotFound(f"There is no agent {name!r}. `agentops deploy FOLDER` adds one.")
    version = agent.current if number is None else agent.versions.filter(number=number).first()
    if version is None:
        raise NotFound(f"Agent {name} has no version {number}.")
    return version


def definition_of(workspace: Workspace, version: AgentVersion) -> Definition:
    return msgspec.json.decode(Texts(workspace)(version.definition_ref) or b"", type=Definition)


def unpack(workspace: Workspace, version: AgentVersion) -> Path:
    """The version's files in a folder of this machine. Any that is missing or has been changed is written again."""
    folder: Path = settings.AGENTOPS_HOME / "versions" / version.digest
    folder.mkdir(parents=True, exist_ok=True)
    wrong = {
        path: ref for path, (ref, digest) in version.files.items() if _digest_of(workspace, folder / path) != digest
    }
    stored = originals(workspace, wrong.values())
    write_files({path: stored[ref].read() for path, ref in wrong.items()}, folder)
    return folder


def _digest_of(workspace: Workspace, path: Path) -> str | None:
    return workspace.digest(hashlib.sha256(path.read_bytes()).digest()).hex() if path.is_file() else None


@dataclass(frozen=True)
class FileChange:
    path: str
    old_ref: str | None
    new_ref: str | None
    # A unified diff without its two header lines; None for a file that is binary or too large.
    lines: list[str] | None


def differences(workspace: Workspace, old: AgentVersion, new: AgentVersion) -> list[FileChange]:
    pairs = {path: [v.files.get(path, (None, None)) for v in (old, new)] for path in sorted({*old.files, *new.files})}
    changed = {path: (before[0], after[0]) for path, (before, after) in pairs.items() if before[1] != after[1]}
    stored = originals(workspace, [ref for refs in changed.values() for ref in refs if ref])
    changes = []
    for path, (old_ref, new_ref) in changed.items():
        sides = [stored[ref].read(0, MAX_DIFF_BYTES + 1) if ref else b"" for ref in (old_ref, new_ref)]
        lines = None
        if all(len(side) <= MAX_DIFF_BYTES and b"\0" not in side for side in sides):
            before, after = (side.decode(errors="replace").splitlines() for side in sides)
            lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
        changes.append(FileChange(path, old_ref, new_ref, lines))
    return changes
