"""The limit on concurrent calls to an endpoint: first come, first served, across every process.

The line is a table, so it needs no Redis. A ticket counts for as long as its row exists, and anyone deletes the rows
that their process has stopped renewing.
"""

import logging
import threading
import time
from dataclasses import dataclass, field

from django.conf import settings
from django.db import DatabaseError, connection, connections

from access.transactions import give_back_connection, write_transaction
from runs.clock import now_ms
from runs.monitoring.models import ProviderTicket

log = logging.getLogger(__name__)
# How soon a process notices a slot that another has freed. One thread looks for all of its waiters.
_LOOK_SECONDS = 0.05
_ISSUING_LOCK = 0x53_6C_6F_74


def limit_of(endpoint: str) -> int:
    """0 for none."""
    limits: dict[str, int] = settings.AGENTOPS_PROVIDER_CALLS
    return limits.get(endpoint, limits.get("", 0))


@dataclass(eq=False)
class Ticket:
    endpoint: str
    run_id: str
    key: int = 0
    admitted: threading.Event = field(default_factory=threading.Event)


def join_line(endpoint: str, run_id: str = "") -> Ticket:
    """Call the endpoint once the ticket is admitted, and `leave` in any case."""
    ticket = Ticket(endpoint, run_id)
    _issue(ticket)
    _admit(endpoint, [ticket])
    _keeper.add(ticket)
    return ticket


def leave(ticket: Ticket) -> None:
    _keeper.remove(ticket)
    try:
        _delete(ticket)
    except DatabaseError as error:
        log.warning("A slot could not be given back, and will lapse: %s", error)
    _keeper.look_now.set()


def _delete(ticket: Ticket) -> None:
    with write_transaction():
        ProviderTicket.objects.filter(pk=ticket.key).delete()


def _expiry() -> int:
    return now_ms() + int(settings.AGENTOPS_LEASE_SECONDS * 1000)


def _issue(ticket: Ticket) -> None:
    with write_transaction():
        if connection.vendor == "postgresql":
            # Keys must become visible in their order, or two callers could each find that they are first.
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ISSUING_LOCK])
        ticket.key = ProviderTicket.objects.create(
            endpoint=ticket.endpoint, slots=limit_of(ticket.endpoint), run_uid=ticket.run_id, until_ms=_expiry()
        ).pk


def _admit(endpoint: str, waiting: list[Ticket]) -> list[Ticket]:
    """Returns those whose row has gone, as it does while their process is frozen."""
    line, limit, now = ProviderTicket.objects.filter(endpoint=endpoint), limit_of(endpoint), now_ms()
    first = dict(line.order_by("pk").values_list("pk", "until_ms")[:limit])
    if any(until < now for until in first.values()):
        with write_transaction():
            line.filter(until_ms__lt=now).delete()
        return _admit(endpoint, waiting)
    for ticket in waiting:
        if ticket.key in first:
            ticket.admitted.set()
    return [one for one in waiting if one.key not in first and (len(first) < limit or one.key < max(first))]


class _Keeper:
    """One thread renews this process's tickets, and admits those whose turn has come."""

    def __init__(self) -> None:
        self.look_now = threading.Event()
        self._tickets: set[Ticket] = set()
        self._lock, self._running = threading.Lock(), False

    def add(self, ticket: Ticket) -> None:
        with self._lock:
            self._tickets.add(ticket)
            if not self._running:
                self._running = True
                threading.Thread(target=self._keep, name="provider-slots", daemon=True).start()

    def remove(self, ticket: Ticket) -> None:
        with self._lock:
            self._tickets.discard(ticket)

    def _keep(self) -> None:
        renewed_at = time.monotonic()
        while tickets := self._held():
            try:
                if time.monotonic() - renewed_at >= settings.AGENTOPS_LEASE_SECONDS / 4:
                    with write_transaction():
                        ProviderTicket.objects.filter(pk__in=[one.key for one in tickets]).update(until_ms=_expiry())
                    renewed_at = time.monotonic()
                self._look([one for one in tickets if not one.admitted.is_set()])
            except DatabaseError as error:
                log.warning("The line for provider calls could not be read: %s", error)
                time.sleep(1)
            give_back_connection()
            self.look_now.wait(_LOOK_SECONDS)
            self.look_now.clear()
        connections.close_all()

    def _held(self) -> list[Ticket]:
        with self._lock:
            self._running = bool(self._tickets)
            return list(self._tickets)

    def _look(self, waiting: list[Ticket]) -> None:
        for endpoint in {one.endpoint for one in waiting}:
            for lost in _admit(endpoint, [one for one in waiting if one.endpoint == endpoint]):
                _issue(lost)
                # Its owner may have left meanwhile.
                if lost not in self._tickets:
                    _delete(lost)


_keeper = _Keeper()
