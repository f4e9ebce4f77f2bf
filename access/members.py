"""An admin's changes to the people already in a workspace. Nothing here reaches their accounts."""

from collections.abc import Sequence

from django.db.models import QuerySet

from access import audit, safeguards
from access.actors import Actor, present_role
from access.credentials import Invitation
from access.errors import Conflict, Denied, NotFound
from access.models import Membership, Role, User, Workspace
from access.naming import checked_groups
from access.transactions import write_transaction


def members(actor: Actor) -> QuerySet[Membership]:
    actor.require(Role.ADMIN, "manage members")
    return actor.workspace.memberships.select_related("user").order_by("user__username")


def change_member(actor: Actor, username: str, role: Role, groups: Sequence[str] | None = None) -> Membership:
    """Their groups stay as they are unless given."""
    with write_transaction():
        begin_change(actor, "manage members")
        member = _find(actor, username)
        wanted = member.groups if groups is None else checked_groups(groups)
        if (role, wanted) != (member.role, member.groups):
            if role != Role.ADMIN:
                _step_down(actor, member)
            was = described(member.role, member.groups)
            member.role, member.groups = role, wanted
            member.save()
            audit.record(actor, "member.changed", username, f"From {was} to {described(role, wanted)}")
    return member


def remove_member(actor: Actor, username: str) -> None:
    """Their tokens go with them. The account stays, as the record names it."""
    with write_transaction():
        begin_change(actor, "manage members")
        member = _find(actor, username)
        _step_down(actor, member)
        member.delete()
        audit.record(actor, "member.removed", username, f"Was {described(member.role, member.groups)}")


def begin_change(actor: Actor, action: str) -> None:
    """First in the transaction. It locks the workspace's row, so that two admins cannot remove each other at once."""
    actor.require(Role.ADMIN, action)
    actor.require_person(action)
    safeguards.touch(actor.workspace)
    if present_role(actor.workspace, actor.id) != Role.ADMIN:
        raise Denied(f"You are no longer an admin here, and cannot {action}.")


def admit(by: str, workspace: Workspace, user: User, role: Role, groups: Sequence[str], how: str) -> None:
    """Call inside a transaction, once the right to join is settled."""
    safeguards.touch(workspace)
    if workspace.memberships.filter(user=user).exists():
        raise Conflict(f"{user.username} is already a member of {workspace.name}.")
    Membership.objects.create(workspace=workspace, user=user, role=role, groups=list(groups))
    audit.record(Actor(workspace, role, by), "member.added", user.username, f"As {described(role, groups)}, {how}")


def described(role: str, groups: Sequence[str]) -> str:
    return f"{role} in {', '.join(groups)}" if groups else str(role)


def _find(actor: Actor, username: str) -> Membership:
    if (member := members(actor).filter(user__username=username).first() if username.isprintable() else None) is None:
        raise NotFound(f"Nobody in this workspace is {username!r:.80}.")
    return member


def _step_down(actor: Actor, member: Membership) -> None:
    """An admin's open invitations go with the role, or one kept in a pocket would win it back."""
    if member.role != Role.ADMIN:
        return
    if not actor.workspace.memberships.filter(role=Role.ADMIN, user__is_active=True).exclude(pk=member.pk).exists():
        raise Conflict(f"{member.user.username} is the last admin of this workspace. Make someone else an admin first.")
    for invitation in Invitation.objects.filter(workspace=actor.workspace, created_by=member.user.uid):
        audit.record(actor, "invitation.revoked", invitation.uid, "Its sender is no longer an admin")
        invitation.delete()
