"""The log of what people change outside a run."""

from collections.abc import Callable

from django.db.models import QuerySet

from access.actors import Actor
from access.errors import BadInput
from access.models import AuditEntry
from access.secrets.screening import screen_of
from access.transactions import write_transaction

MAX_REASON_CHARACTERS = 10_000


def checked_reason(reason: str) -> str:
    """Fit for a text column: PostgreSQL takes no NUL, and neither database a lone surrogate."""
    if len(reason) > MAX_REASON_CHARACTERS:
        raise BadInput(f"The reason has {len(reason):,} characters; the most is {MAX_REASON_CHARACTERS:,}.")
    return reason.encode(errors="replace").decode().replace("\0", "\N{SYMBOL FOR NULL}").strip()


def record(actor: Actor, action: str, subject: str, reason: str = "") -> None:
    """Call inside the transaction that makes the change."""
    AuditEntry.objects.create(
        workspace=actor.workspace,
        actor=actor.id,
        action=action,
        subject=subject,
        reason=screen_of(actor.workspace).text(checked_reason(reason)),
    )


def entries(actor: Actor, *nouns: str) -> QuerySet[AuditEntry]:
    """Newest first; with `nouns`, only the actions on those."""
    found = AuditEntry.objects.filter(workspace=actor.workspace).order_by("-pk")
    return found.filter(action__regex=rf"^({'|'.join(nouns)})\.") if nouns else found


def erase_text(actor: Actor, mask: Callable[[str], str]) -> int:
    """Returns how many entries changed."""
    changed = [
        one for one in entries(actor).iterator() if (mask(one.subject), mask(one.reason)) != (one.subject, one.reason)
    ]
    for one in changed:
        with write_transaction():
            AuditEntry.objects.filter(pk=one.pk).update(subject=mask(one.subject), reason=mask(one.reason))
    return len(changed)
