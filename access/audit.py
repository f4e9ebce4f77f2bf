"""The audit log: who did what, in one hash chain for each workspace. docs/audit.md states its format."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from datetime import UTC

from django.db import transaction
from django.db.models import QuerySet

from access.actors import Actor
from access.errors import BadInput
from access.models import AuditEntry, Role, Workspace
from access.secrets.screening import screen_of
from access.transactions import write_transaction

MAX_REASON_CHARACTERS = 10_000
MASKED = "audit.masked"
_SUBJECT_CHARACTERS = 255
_PAGE = 500


def checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_CHARACTERS:
        raise BadInput(f"The reason has {len(reason):,} characters; the most is {MAX_REASON_CHARACTERS:,}.")
    return storable(reason).strip()


def storable(text: str) -> str:
    """Fit for a text column: PostgreSQL takes no NUL, and neither database a lone surrogate."""
    return text.encode(errors="replace").decode().replace("\0", "\N{SYMBOL FOR NULL}")


def record(actor: Actor, action: str, subject: str, reason: str = "") -> None:
    """Call inside the transaction that makes the change. It locks the workspace's row, so lock any run first."""
    reason = reason and screen_of(actor.workspace).text(checked_reason(reason))
    append(actor.workspace, actor.id, action, subject, reason)


def record_export(actor: Actor, what: str, subject: str) -> None:
    """Call before anything leaves, and outside any transaction."""
    with write_transaction():
        record(actor, f"export.{what}", subject)


def append(workspace: Workspace, by: str, action: str, subject: str, reason: str = "", masks: str = "") -> None:
    with transaction.atomic(savepoint=False):
        _lock(workspace)
        number, previous = head(workspace)
        entry = AuditEntry(workspace=workspace, number=number + 1, actor=by, action=action, masks=masks)
        _set_text(entry, subject, reason)
        entry.text_digest = _text_digest(entry)
        entry.hash = _link(previous, entry)
        entry.save()


def head(workspace: Workspace) -> tuple[int, str]:
    last = AuditEntry.objects.filter(workspace=workspace).order_by("-number").values_list("number", "hash").first()
    return last or (0, _sha256(workspace.uid))


def entries(actor: Actor, *nouns: str) -> QuerySet[AuditEntry]:
    """Newest first; with `nouns`, only the actions on those."""
    found = AuditEntry.objects.filter(workspace=actor.workspace).order_by("-pk")
    return found.filter(action__regex=rf"^({'|'.join(nouns)})\.") if nouns else found


def pages(found: QuerySet[AuditEntry]) -> Iterator[list[AuditEntry]]:
    """Oldest first, with no cursor left open between pages."""
    after = 0
    while page := list(found.filter(number__gt=after).order_by("number")[:_PAGE]):
        yield page
        after = page[-1].number


def erase_text(actor: Actor, mask: Callable[[str], str]) -> int:
    """Returns how many entries changed. A new entry vouches for the masked text of each."""
    actor.require(Role.ADMIN, "erase text from the audit log")
    changed, log = 0, entries(actor).exclude(action=MASKED)

    def touched(entry: AuditEntry) -> bool:
        return (mask(entry.subject), mask(entry.reason)) != (entry.subject, entry.reason)

    for page in pages(log):
        if not (keys := [entry.pk for entry in page if touched(entry)]):
            continue
        with write_transaction():
            _lock(actor.workspace)
            masks, vouched = [], _vouched(actor.workspace)
            for entry in filter(touched, log.filter(pk__in=keys)):
                intact = _text_holds(entry, vouched)
                _set_text(entry, mask(entry.subject), mask(entry.reason))
                row = AuditEntry._base_manager.filter(pk=entry.pk)
                row.update(subject=entry.subject, reason=entry.reason, salt=entry.salt)
                changed += 1
                # An erasure must not launder an earlier edit.
                if intact:
                    masks.append(f"{entry.number}:{_text_digest(entry)}")
            append(actor.workspace, actor.id, MASKED, "erased text in earlier entries", masks=" ".join(masks))
    return changed


def first_flaw(workspace: Workspace) -> tuple[int, str] | None:
    """The number of the first bad entry, and what is wrong with it. Only a seal shows a cut tail."""
    log, vouched = AuditEntry.objects.filter(workspace=workspace), _vouched(workspace)
    number, link = 0, _sha256(workspace.uid)
    for page in pages(log):
        for entry in page:
            number += 1
            if entry.number != number:
                return number, "it is missing"
            if (link := _link(link, entry)) != entry.hash:
                return number, "its hash does not match its content and the entry before it"
            # Read again before blaming it, as an erasure may have landed meanwhile.
            if not _text_holds(entry, vouched) and not _text_holds(
                log.get(pk=entry.pk), vouched := _vouched(workspace)
            ):
                return number, "its subject or reason has changed"
    return (0, "it lies before the chain's start") if log.filter(number__lt=1).exists() else None


def stamp(entry: AuditEntry) -> str:
    return f"{entry.at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def _lock(workspace: Workspace) -> None:
    list(Workspace.objects.filter(pk=workspace.pk).select_for_update(no_key=True).values_list("pk"))


def _vouched(workspace: Workspace) -> dict[str, str]:
    lists = AuditEntry.objects.filter(workspace=workspace, action=MASKED).order_by("number")
    return dict(mask.partition(":")[::2] for masks in lists.values_list("masks", flat=True) for mask in masks.split())


def _text_holds(entry: AuditEntry, vouched: dict[str, str]) -> bool:
    return _text_digest(entry) == vouched.get(str(entry.number), entry.text_digest)


def _set_text(entry: AuditEntry, subject: str, reason: str) -> None:
    entry.subject, entry.reason = storable(subject)[:_SUBJECT_CHARACTERS], storable(reason)
    entry.salt = secrets.token_hex(16)


def _text_digest(entry: AuditEntry) -> str:
    return _sha256(f"{entry.salt} {_sha256(entry.subject)} {_sha256(entry.reason)}")


def _link(previous: str, entry: AuditEntry) -> str:
    parts = (previous, str(entry.number), stamp(entry), entry.actor, entry.action, entry.text_digest, entry.masks)
    return _sha256("\n".join(parts))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
