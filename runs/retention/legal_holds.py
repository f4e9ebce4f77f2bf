"""Legal holds. They win over every policy and every request to erase."""

from django.db.models import QuerySet

from access import audit, safeguards
from access.actors import Actor
from access.errors import BadInput, NotFound
from access.ids import new_id
from access.models import Role, Workspace
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from runs.agents.versions import find_version
from runs.finding import find_run
from runs.models import Run
from runs.retention.models import LegalHold


def legal_holds(actor: Actor) -> QuerySet[LegalHold]:
    actor.require(Role.ADMIN, "see legal holds")
    return LegalHold.objects.filter(workspace=actor.workspace).order_by("-pk")


def hold_covering(workspace: Workspace, agent: str = "", family: str = "") -> LegalHold | None:
    return LegalHold.objects.filter(workspace=workspace, agent__in=["", agent], family__in=["", family]).first()


def hold_on_files(workspace: Workspace, agent: str) -> LegalHold | None:
    """An agent's files and definitions are part of what a hold on any of its runs must keep."""
    families = Run.objects.filter(workspace=workspace, agent_name=agent).values("family")
    return hold_covering(workspace, agent) or LegalHold.objects.filter(workspace=workspace, family__in=families).first()


def scope_of(hold: LegalHold) -> str:
    if hold.family:
        return f"{hold.family} with its forks, versions and subtasks"
    return f"all runs of {hold.agent}" if hold.agent else "the whole workspace"


def place(actor: Actor, reason: str, *, agent: str = "", run_id: str = "") -> LegalHold:
    """On an agent, on a run's whole family, or with neither on the workspace. The same again gives the same hold."""
    actor.require(Role.ADMIN, "place a legal hold")
    if agent and run_id:
        raise BadInput("Name an agent or a run, and not both.")
    reason = _required(actor, reason)
    if agent:
        find_version(actor.workspace, agent)
    family = find_run(actor, run_id).family if run_id else ""
    with write_transaction():
        safeguards.touch(actor.workspace)
        hold, created = LegalHold.objects.get_or_create(
            workspace=actor.workspace,
            agent=agent,
            family=family,
            reason=reason,
            defaults={"uid": new_id("lh"), "placed_by": actor.id},
        )
        if created:
            audit.record(actor, "legal_hold.placed", f"{hold.uid} on {scope_of(hold)}", reason)
    return hold


def find_hold(actor: Actor, uid: str) -> LegalHold:
    if (hold := legal_holds(actor).filter(uid=uid).first() if uid.isprintable() else None) is None:
        raise NotFound(f"There is no legal hold {uid!r:.40}. It may have been released.")
    return hold


def release(actor: Actor, uid: str, reason: str) -> None:
    hold, reason = find_hold(actor, uid), _required(actor, reason)
    with write_transaction():
        if LegalHold.objects.filter(pk=hold.pk).delete()[0]:
            audit.record(actor, "legal_hold.released", f"{hold.uid} on {scope_of(hold)}", reason)


def _required(actor: Actor, reason: str) -> str:
    if not (reason := screen_of(actor.workspace).text(audit.checked_reason(reason))):
        raise BadInput("Give a reason, such as the matter's name: it is kept in the audit log.")
    return reason
