"""Who is acting, in which workspace, and what they may do there."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from access.credentials import ApiToken
from access.errors import Denied, NotFound
from access.models import Membership, Role, User, Workspace
from access.transactions import write_transaction

COMMAND_LINE = "cli"
# Whoever failed to sign in.
ANONYMOUS = "anonymous"
TOKEN_PREFIX = "tok_"
DEFAULT_WORKSPACE = "default"
WORKSPACE_VARIABLE = "AGENTOPS_WORKSPACE"
NOT_A_MEMBER = "You are not a member of this workspace. Ask an admin for an invitation."
SCOPES = ("read", "write", "ingest", "gateway")


@dataclass(frozen=True)
class Actor:
    workspace: Workspace
    role: Role
    id: str
    scopes: tuple[str, ...] = SCOPES
    # The id of the API token that they came with, if any.
    token: str = ""

    def may(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    def require(self, role: Role, action: str) -> None:
        if not self.may(role):
            raise Denied(f"You need the {role} role to {action}; yours is {self.role}.")

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Denied(f"This token lacks the {scope} scope; it has {', '.join(self.scopes)}.")

    def require_person(self, action: str) -> None:
        """A token that could grant access could outlast its own expiry and outgrow its scopes."""
        if self.token:
            raise Denied(f"A token cannot {action}. Sign in, or use the command line.")

    @property
    def is_operator(self) -> bool:
        return self.may(Role.OPERATOR)

    @property
    def is_admin(self) -> bool:
        return self.may(Role.ADMIN)


def default_workspace() -> Workspace:
    if workspace := Workspace.objects.filter(slug=DEFAULT_WORKSPACE).first():
        return workspace
    with write_transaction():
        return Workspace.objects.get_or_create(slug=DEFAULT_WORKSPACE, defaults={"name": "Default"})[0]


def command_line_actor() -> Actor:
    """Whoever can run commands can also read the database, so they act as an admin."""
    slug = os.environ.get(WORKSPACE_VARIABLE) or DEFAULT_WORKSPACE
    if slug == DEFAULT_WORKSPACE:
        return Actor(default_workspace(), Role.ADMIN, COMMAND_LINE)
    if (workspace := Workspace.objects.filter(slug=slug).first() if slug.isprintable() else None) is None:
        raise NotFound(f"There is no workspace {slug!r:.60}. `agentops workspace list` shows the ones there are.")
    return Actor(workspace, Role.ADMIN, COMMAND_LINE)


def actors_for(user: User) -> list[Actor]:
    """The user in each of their workspaces, in the order that they joined."""
    memberships = Membership.objects.filter(user=user, user__is_active=True).select_related("workspace").order_by("pk")
    return [Actor(membership.workspace, Role(membership.role), user.uid) for membership in memberships]


def actor_for(user: User, workspace_slug: str | None = None) -> Actor:
    """The user in the named workspace, or in the first that they joined."""
    for actor in actors_for(user):
        if workspace_slug in (None, actor.workspace.slug):
            return actor
    raise Denied(NOT_A_MEMBER)


def live_tokens() -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(revoked_at=None, expires_at__gt=timezone.now())


def present_role(workspace: Workspace, actor_id: str) -> Role | None:
    """The role that the command line, a user or a service's token has now; None once access is lost."""
    if actor_id == COMMAND_LINE:
        return Role.ADMIN
    if actor_id.startswith(TOKEN_PREFIX):
        token = live_tokens().filter(workspace=workspace, uid=actor_id, membership=None).first()
        return Role(token.role) if token else None
    member = workspace.memberships.filter(user__uid=actor_id, user__is_active=True).first()
    return Role(member.role) if member else None


def actor_name(actor_id: str) -> str:
    """The id itself, if nobody has it now."""
    return actor_names([actor_id]).get(actor_id, actor_id)


def actor_names(ids: Iterable[str]) -> dict[str, str]:
    """Names to show for the ids that events hold."""
    wanted = set(ids)
    names = {COMMAND_LINE: "the command line", ANONYMOUS: "someone not signed in"}
    if tokens := {uid for uid in wanted if uid and uid.startswith(TOKEN_PREFIX)}:
        named = ApiToken.objects.filter(uid__in=tokens).values_list("uid", "name")
        names |= {uid: f"the token “{name}”" for uid, name in named}
    return names | dict(User.objects.filter(uid__in=wanted - tokens).values_list("uid", "username"))
