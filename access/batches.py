"""Several writes in one round trip, which on PostgreSQL costs more than a small write does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db.backends.utils import CursorWrapper

# A large import is sent in parts of about this many characters.
_MOST_CHARACTERS = 1_000_000


class Batch:
    """They run in order. SQLite is in this process, so it gets each at once."""

    def __init__(self, cursor: CursorWrapper) -> None:
        self._cursor, self._is_remote = cursor, cursor.db.vendor == "postgresql"
        self._statements: list[str] = []
        self._characters = 0

    def add(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        if not self._is_remote:
            self._cursor.executemany(statement, rows)
            return
        for row in rows:
            with self._cursor.db.wrap_database_errors:
                self._statements.append(self._cursor.mogrify(statement, row))
            self._characters += len(self._statements[-1])
            if self._characters > _MOST_CHARACTERS:
                self.send()

    def send(self) -> None:
        statements, self._statements, self._characters = self._statements, [], 0
        if statements:
            self._cursor.execute(";".join(statements))


@contextmanager
def batched(cursor: CursorWrapper) -> Iterator[Batch]:
    batch = Batch(cursor)
    yield batch
    batch.send()
