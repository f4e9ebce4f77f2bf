"""The log of what people change outside a run."""

from django.db.models import QuerySet

from access.actors import Actor
from access.errors import BadInput
from access.models import AuditEntry

MAX_REASON_CHARACTERS = 10_000


def checked_reason(reason: str) -> str:
    """Fit for a text column: PostgreSQL takes no NUL, and neither database a lone surrogate."""
    if len(reason) > MAX_REASON_CHARACTERS:
        raise BadInput(f"The reason has {len(reason):,} characters; the most is {MAX_REASON_CHARACTERS:,}.")
    return reason.encode(errors="replace").decode().replace("\0", "\N{SYMBOL FOR NULL}").strip()


def record(actor: Actor, action: str, subject: str, reason: str = "") -> None:
    """Call inside the transaction that makes the change."""
    AuditEntry.objects.create(
        workspace=actor.workspace, actor=actor.id, action=action, subject=subject, reason=checked_reason(reason)
    )


def entries(actor: Actor, *nouns: str) -> QuerySet[AuditEntry]:
    """Newest first; with `nouns`, only the actions on those."""
    found = AuditEntry.objects.filter(workspace=actor.workspace).order_by("-pk")
    return found.filter(action__regex=rf"^({'|'.join(nouns)})\.") if nouns else found
