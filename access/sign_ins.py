"""What the audit log says about an account. Each of its workspaces gets the entry."""

from access import audit
from access.actors import ANONYMOUS, Actor, actors_for, default_workspace
from access.models import Role, User
from access.transactions import write_transaction


def record_for(user: User, action: str, detail: str, by: str = "") -> None:
    """Call inside a transaction."""
    for actor in actors_for(user):
        audit.record(Actor(actor.workspace, actor.role, by or actor.id), action, user.username, detail)


def record_failure(detail: str, typed_name: str = "") -> None:
    """A name is kept only if an account has it: anything else may be a password in the wrong field."""
    user = User.objects.filter(username=typed_name).first() if typed_name and typed_name.isprintable() else None
    workspaces = [actor.workspace for actor in actors_for(user)] if user else []
    workspaces = workspaces or [default_workspace()]
    with write_transaction():
        for workspace in workspaces:
            nobody = Actor(workspace, Role.REVIEWER, ANONYMOUS)
            audit.record(nobody, "sign_in.failed", user.username if user else "no known account", detail)
