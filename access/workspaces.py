"""Making and renaming workspaces."""

import re

from django.db import IntegrityError

from access import audit
from access.actors import COMMAND_LINE, Actor
from access.errors import BadInput, Conflict
from access.members import admit, begin_change
from access.models import Role, User, Workspace
from access.naming import checked_title
from access.transactions import write_transaction

SLUG = re.compile("[a-z0-9][a-z0-9-]{0,49}")


def create_workspace(actor: Actor, slug: str, name: str = "") -> Workspace:
    """A member who makes one becomes its admin."""
    with write_transaction():
        begin_change(actor, "create a workspace")
        if not SLUG.fullmatch(slug):
            raise BadInput("A workspace's id has up to 50 small letters, digits and hyphens, with no hyphen first.")
        try:
            workspace = Workspace.objects.create(slug=slug, name=checked_title(name or slug, "A workspace's name"))
        except IntegrityError:
            raise Conflict(f"The workspace id {slug} is taken.") from None
        for seen_from in (actor, Actor(workspace, Role.ADMIN, actor.id)):
            audit.record(seen_from, "workspace.created", slug)
        if actor.id != COMMAND_LINE:
            admit(actor.id, workspace, User.objects.get(uid=actor.id), Role.ADMIN, (), "by creating the workspace")
    return workspace


def rename_workspace(actor: Actor, name: str) -> None:
    workspace = actor.workspace
    with write_transaction():
        begin_change(actor, "rename the workspace")
        name = checked_title(name, "A workspace's name")
        Workspace.objects.filter(pk=workspace.pk).update(name=name)
        audit.record(actor, "workspace.renamed", workspace.slug, f"From {workspace.name} to {name}")
    workspace.name = name
