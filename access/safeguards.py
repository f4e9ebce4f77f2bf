"""A workspace's rules on who reads what, and on secrets."""

from django.db.models import F

from access.models import Workspace


def touch(workspace: Workspace) -> None:
    """Call inside the transaction that changes a rule or a membership, so that runs under way take notice."""
    Workspace.objects.filter(pk=workspace.pk).update(revision=F("revision") + 1)
