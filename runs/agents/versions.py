"""Deployed agents: immutable versions, code included, that any worker can unpack."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import connections
from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict, NotFound
from access.models import AuditEntry, Role, Workspace
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from compaction.messages import read_json
from evidence import writing
from evidence.reading import Texts, originals
from evidence.writing import blob_digest_of
from runs.agents import metrics
from runs.agents.definition import Definition
from runs.agents.files import write_files
from runs.agents.folder import Folder
from runs.models import Agent, AgentVersion
from runs.watching import gate

# Comparing lines is quadratic at worst, so larger files are only reported as changed.
MAX_DIFF_BYTES = 200_000


def deploy(actor: Actor, folder: Folder, reason: str = "", *, promote: bool | None = True) -> tuple[AgentVersion, bool]:
    """Stores the folder as a version, and says whether that is new. An agent's first version is always promoted.

    With `promote` None it is promoted only if it is new, so that a version which was reverted stays so. One that the
    agent's watch has not passed is staged; with `promote` True it becomes current when its check passes.
    """
    actor.require(Role.ADMIN, "deploy an agent")
    reason = audit.checked_reason(reason)
    workspace = actor.workspace
    _require_no_secrets(workspace, folder)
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
        metrics.seed(agent, folder.definition, actor.id, promoted=False)
        wanted = (created if promote is None else promote) or agent.current_id is None
        if wanted and not _objection(actor, agent, version):
            make_current(actor, agent, version, reason, "deployed" if created else "")
        elif promote or created:
            if promote:
                gate.nominate(actor, version)
            audit.record(actor, "version.staged", f"{agent.name} v{version.number}", reason)
    return version, created


def _require_no_secrets(workspace: Workspace, folder: Folder) -> None:
    """Code cannot be redacted and still run, and every member can read it."""
    screen = screen_of(workspace)
    for path, content in folder.files.items():
        for hit in screen.hits(content)[:1]:
            line = content.count(b"\n", 0, hit.start) + 1
            raise BadInput(
                f"{path}, line {line}, holds a secret ({hit.rule.name}), so nothing was stored. Put it in a variable"
                " and list that under `env`. If it is no secret, an admin can allow that rule."
            )


def promote(actor: Actor, name: str, number: int, reason: str, *, override: bool = False) -> tuple[AgentVersion, bool]:
    """Makes a stored version, newer or older, the one that new runs use. Also says whether that changed anything.

    It takes `override` if the agent's watch has not passed that version.
    """
    actor.require(Role.ADMIN, "change an agent's version")
    version = find_version(actor.workspace, name, number)
    reason = _required(reason)
    with write_transaction():
        agent = Agent.objects.select_for_update().get(pk=version.agent_id)
        if objection := _objection(actor, agent, version):
            if not override:
                raise Conflict(
                    f"{name} v{number} {objection}. `agentops watch run {name} --version {number}` checks it, and an"
                    " admin can override the watch (`--override`)."
                )
            audit.record(actor, "watch.overridden", f"{name}: v{number} {objection}", reason)
        return version, make_current(actor, agent, version, reason)


def _objection(actor: Actor, agent: Agent, version: AgentVersion) -> str:
    """Going back to an older version that has been current is never blocked."""
    if agent.current in (None, version) or not (objection := gate.objection(version)):
        return ""
    switches = history(actor, agent.name).exclude(action="version.staged")
    is_older = agent.current and version.number < agent.current.number
    return "" if is_older and switches.filter(subject=f"{agent.name} v{version.number}").exists() else objection


def revert(actor: Actor, name: str, reason: str) -> tuple[AgentVersion, bool]:
    """Goes back to the version that was current before this one. After a revert it does nothing, so as not to flip."""
    actor.require(Role.ADMIN, "change an agent's version")
    agent_id = find_version(actor.workspace, name).agent_id
    reason = _required(reason)
    with write_transaction():
        agent = Agent.objects.select_for_update().get(pk=agent_id)
        switches = list(history(actor, name).exclude(action="version.staged")[:2])
        if switches and switches[0].action == "version.reverted":
            gate.drop_candidate(agent)
            return find_version(actor.workspace, name), False
        if len(switches) < 2:
            raise Conflict(f"No other version of {name} is known to have been current, so there is none to go back to.")
        version = find_version(actor.workspace, name, int(switches[1].subject.rpartition(" v")[2]))
        return version, make_current(actor, agent, version, reason, "reverted")


def history(actor: Actor, name: str) -> QuerySet[AuditEntry]:
    return audit.entries(actor, "version").filter(subject__regex=rf"^{re.escape(name)} v[0-9]+$")


def _required(reason: str) -> str:
    if not (reason := audit.checked_reason(reason)):
        raise BadInput("Give a reason: it is kept in the agent's history.")
    return reason


def make_current(actor: Actor, agent: Agent, version: AgentVersion, reason: str, verb: str = "") -> bool:
    """Call with the agent's row locked."""
    gate.drop_candidate(agent)
    if agent.current_id == version.pk:
        return False
    verb = verb or ("reverted" if agent.current and version.number < agent.current.number else "promoted")
    agent.current = version
    agent.save(update_fields=["current"])
    metrics.seed(agent, definition_of(actor.workspace, version), actor.id, promoted=True)
    audit.record(actor, f"version.{verb}", f"{agent.name} v{version.number}", reason)
    return True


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
    if (definition := read_json(version.definition_ref, Texts(workspace), Definition)) is None:
        raise Conflict(f"An erasure has spoilt version {version.number} of {version.agent.name}. Deploy a new one.")
    return definition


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
    return blob_digest_of(workspace, path.read_bytes()).hex() if path.is_file() else None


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
