"""The one way to write: a short transaction that takes its turn."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connections, transaction


class FairLock:
    """First in, first out. Under SQLite's own lock, or a plain one, busy writers starve each other for seconds."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: deque[object] = deque()

    @contextmanager
    def turn(self) -> Iterator[None]:
        ticket = object()
        try:
            with self._changed:
                self._line.append(ticket)
                self._changed.wait_for(lambda: self._line[0] is ticket)
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._changed.notify_all()


_sqlite_writers = FairLock()


@contextmanager
def write_transaction() -> Iterator[None]:
    """Commits when the block ends. It never nests, so that what follows the block can rely on the commit."""
    connection = connections["default"]
    if connection.in_atomic_block:
        raise RuntimeError("A write transaction cannot be opened inside another.")
    with _sqlite_writers.turn() if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        yield


def give_back_connection() -> None:
    """Call before a long wait. A SQLite connection is not pooled, so nobody else could use it."""
    connection = connections["default"]
    if connection.vendor != "sqlite":
        connection.close()
