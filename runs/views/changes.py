"""Entries of the audit log as pages and commands show them."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from access.actors import actor_names
from access.models import AuditEntry

PAGE = 50
_VERBS = {"hold.placed": "placed a hold on", "hold.lifted": "lifted the hold on", "schedule.run": "asked for a run of"}
_VERBS |= {"watch.asked": "asked for", "watch.overridden": "overrode the watch on"}


@dataclass(frozen=True)
class Change:
    id: int
    at: datetime
    by: str
    action: str
    subject: str
    reason: str

    @property
    def verb(self) -> str:
        return _VERBS.get(self.action) or self.action.partition(".")[2]


@dataclass(frozen=True)
class Changes:
    shown: list[Change]
    # The `before` of the next page, if there is one.
    older: int | None


def page_of(entries: QuerySet[AuditEntry], before: int | None = None, size: int = PAGE) -> Changes:
    found = list((entries if before is None else entries.filter(pk__lt=before))[: size + 1])
    names = actor_names(entry.actor for entry in found)
    shown = [Change(e.pk, e.at, names.get(e.actor, e.actor), e.action, e.subject, e.reason) for e in found[:size]]
    return Changes(shown, shown[-1].id if len(found) > size else None)
