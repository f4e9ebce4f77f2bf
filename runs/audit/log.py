"""Searching and exporting the audit log."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import msgspec
from django.db.models import Q, QuerySet

from access import audit
from access.actors import Actor, actor_names
from access.errors import BadInput
from access.models import AuditEntry, Role, User
from access.transactions import give_back_connection
from runs.insights.spreadsheets import csv_line

FORMATS = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
MAX_SEARCH_CHARACTERS = 200
SYSTEM = "system"
_COLUMNS = ("number", "at", "actor", "name", "action", "subject", "reason", "salt", "text_digest", "masks", "hash")


@dataclass(frozen=True)
class Wanted:
    words: str = ""
    # A username or an id.
    person: str = ""
    # A whole action, or its noun.
    action: str = ""
    since: date | None = None
    until: date | None = None


def search(actor: Actor, wanted: Wanted) -> QuerySet[AuditEntry]:
    actor.require(Role.ADMIN, "read the audit log")
    words, person, action = (audit.storable(text).strip() for text in (wanted.words, wanted.person, wanted.action))
    if max(map(len, (words, person, action))) > MAX_SEARCH_CHARACTERS:
        raise BadInput(f"A search takes at most {MAX_SEARCH_CHARACTERS} characters in each field.")
    if wanted.since and wanted.until and wanted.since > wanted.until:
        raise BadInput("The first day is after the last.")
    found = audit.entries(actor)
    for word in words.split():
        found = found.filter(Q(subject__icontains=word) | Q(reason__icontains=word) | Q(action__icontains=word))
    if person:
        named = User.objects.filter(username__iexact=person).values_list("uid", flat=True)
        found = found.filter(actor__in=["" if person == SYSTEM else person, *named])
    if action:
        found = found.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if wanted.since:
        found = found.filter(at__gte=datetime.combine(wanted.since, time.min, UTC))
    if wanted.until:
        found = found.filter(at__lte=datetime.combine(wanted.until, time.max, UTC))
    return found


def described(entries: list[AuditEntry]) -> list[dict[str, object]]:
    names = actor_names(entry.actor for entry in entries) | {"": SYSTEM}
    rows = []
    for entry in entries:
        values = vars(entry) | {"at": audit.stamp(entry), "name": names.get(entry.actor, entry.actor)}
        rows.append({column: values[column] for column in _COLUMNS})
    return rows


def export(actor: Actor, wanted: Wanted, form: str) -> Iterator[bytes]:
    """Oldest first, up to and including the entry that notes this export."""
    found = search(actor, wanted)
    if form not in FORMATS:
        raise BadInput("The format is csv or jsonl.")
    audit.record_export(actor, "audit_log", f"{'the whole log' if wanted == Wanted() else 'a search'} as {form}")
    return _chunks(found.filter(number__lte=audit.head(actor.workspace)[0]), form)


def _chunks(found: QuerySet[AuditEntry], form: str) -> Iterator[bytes]:
    if form == "csv":
        yield "\ufeff".encode() + csv_line(_COLUMNS)
    for page in audit.pages(found):
        rows = described(page)
        give_back_connection()
        yield b"".join(csv_line(row.values()) if form == "csv" else msgspec.json.encode(row) + b"\n" for row in rows)
