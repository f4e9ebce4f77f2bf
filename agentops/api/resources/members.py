"""Who is who. A token cannot grant access, so members and tokens are changed only in the browser and by command."""

from datetime import datetime
from typing import TypedDict

from access import members, tokens
from access.actors import Actor, actor_names
from access.labels import LABEL_NAMES
from access.models import Role
from agentops.api.endpoints import endpoint
from evidence.clearance import clearance_of


class Me(TypedDict):
    name: str
    workspace: str
    role: str
    reads: str
    token: str
    scopes: list[str]


class Member(TypedDict):
    user: str
    role: str
    groups: list[str]


class Revoked(TypedDict):
    id: str
    revoked_at: datetime | None


@endpoint("GET me/", Role.REVIEWER)
def get_me(actor: Actor) -> Me:
    """Whom this token acts as, and what it may do."""
    return {
        "name": actor_names([actor.id])[actor.id],
        "workspace": actor.workspace.slug,
        "role": actor.role.value,
        "reads": LABEL_NAMES[clearance_of(actor)],
        "token": actor.token,
        "scopes": list(actor.scopes),
    }


@endpoint("DELETE me/token/", Role.REVIEWER, scope="read")
def revoke_own_token(actor: Actor) -> Revoked:
    """Revoke this token."""
    return {"id": actor.token, "revoked_at": tokens.revoke_token(actor, actor.token).revoked_at}


@endpoint("GET members/", Role.ADMIN)
def get_members(actor: Actor) -> list[Member]:
    """The workspace's members.

    A token cannot grant access, so members, invitations and other tokens are changed in the browser or by command.
    """
    return [{"user": it.user.username, "role": it.role, "groups": it.groups} for it in members.members(actor)]
