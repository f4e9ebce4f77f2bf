"""A workspace's own prices and limits. They are JSON on its row, so that a step needs no query for them.

A driver reads that row again when its revision has changed. A later field needs a default.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

import msgspec
from msgspec import Struct

from access.actors import Actor
from access.models import Role, Workspace
from access.safeguards import touch
from access.transactions import write_transaction
from compaction.prices import Price


class Entry(Struct, frozen=True):
    """A model's prices from a moment on."""

    model: str
    since: datetime
    peak: Price
    off_peak: Price


class Terms(Struct, frozen=True, omit_defaults=True):
    # By model, then oldest first.
    prices: tuple[Entry, ...] = ()
    holidays: tuple[date, ...] = ()
    day_usd: Decimal | None = None
    month_usd: Decimal | None = None
    warn_percent: int = 80
    gateway_day_usd: Decimal | None = None
    gateway_run_usd: Decimal | None = None

    @property
    def has_budget(self) -> bool:
        return self.day_usd is not None or self.month_usd is not None


def terms_of(workspace: Workspace) -> Terms:
    return _decoded(workspace.money)


@lru_cache(maxsize=256)
def _decoded(text: str) -> Terms:
    return msgspec.json.decode(text, type=Terms)


@contextmanager
def changing(actor: Actor, what: str) -> Iterator[Terms]:
    """A transaction, with the terms as they are under the workspace's lock. `store` the new ones inside it."""
    actor.require(Role.ADMIN, what)
    try:
        with write_transaction():
            touch(actor.workspace)
            actor.workspace.refresh_from_db()
            yield terms_of(actor.workspace)
    finally:
        actor.workspace.refresh_from_db()


def store(workspace: Workspace, terms: Terms) -> None:
    workspace.money = msgspec.json.encode(terms).decode()
    Workspace.objects.filter(pk=workspace.pk).update(money=workspace.money)
