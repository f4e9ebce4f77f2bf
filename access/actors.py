"""Who is acting, in which workspace, and what they may do there."""

from collections.abc import Iterable
from dataclasses import dataclass

from access.errors import Denied
from access.models import Membership, Role, User, Workspace
from access.transactions import write_transaction

COMMAND_LINE = "cli"
DEFAULT_WORKSPACE = "default"


@dataclass(frozen=True)
class Actor:
    workspace: Workspace
    role: Role
    id: str

    def may(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    def require(self, role: Role, action: str) -> None:
        if not self.may(role):
            raise Denied(f"You need the {role} role to {action}; yours is {self.role}.")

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
    return Actor(default_workspace(), Role.ADMIN, COMMAND_LINE)


def actor_for(user: User, workspace_slug: str | None = None) -> Actor:
    """The user in the named workspace, or in the first that they joined."""
    memberships = Membership.objects.filter(user=user, user__is_active=True).select_related("workspace").order_by("pk")
    membership = (memberships.filter(workspace__slug=workspace_slug) if workspace_slug else memberships).first()
    if membership is None:
        raise Denied("You are not a member of this workspace. Ask an admin to add you.")
    return Actor(membership.workspace, Role(membership.role), user.uid)


def actor_names(ids: Iterable[str]) -> dict[str, str]:
    """Names to show for the ids that events hold."""
    return {COMMAND_LINE: "the command line", **dict(User.objects.filter(uid__in=ids).values_list("uid", "username"))}
