"""Copying the rows of every model, whichever there are, from SQLite to PostgreSQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection, connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from access.errors import Conflict
from evidence.search.models import IndexProgress

SOURCE = "source"
# Migrating fills these, so they do not show that a database is in use.
_PREFILLED = (ContentType, Permission)
# A row may hold 64 KB of a blob.
_ROWS_IN_MEMORY = 500


@contextmanager
def opened(uri: str) -> Iterator[None]:
    """Makes that database the one of `using(SOURCE)`."""
    options = {**connection.settings_dict, "ENGINE": "django.db.backends.sqlite3", "NAME": uri, "OPTIONS": {}}
    connections[SOURCE] = DatabaseWrapper(options, SOURCE)
    try:
        ours, theirs = (set(MigrationRecorder(connections[it]).applied_migrations()) for it in ("default", SOURCE))
        if theirs - ours:
            raise Conflict("The old home was migrated by a newer release. Upgrade.")
        if ours - theirs:
            raise Conflict("The old home is from an older release. Upgrade it, by running `agentops list` on it.")
        yield
    finally:
        connections[SOURCE].close()
        del connections[SOURCE]


def _models() -> list[type[Model]]:
    """The search index has a form of its own in each database, and is built again."""
    every = apps.get_models(include_auto_created=True)
    return [model for model in every if model._meta.managed and not model._meta.proxy and model is not IndexProgress]


def require_empty() -> None:
    for model in _models():
        if model not in _PREFILLED and model._base_manager.exists():
            raise Conflict(
                f"The database of DATABASE_URL is not empty: {model._meta.db_table} has rows. Move into a new"
                " database, before any server or other command has used it."
            )


def copy_rows(progress: Callable[[int, int], None]) -> int:
    """Call inside a transaction, at whose end the foreign keys are checked. Returns how many rows there were."""
    tables = ", ".join(connection.ops.quote_name(model._meta.db_table) for model in _models())
    total, done = sum(model._base_manager.using(SOURCE).count() for model in _models()), 0
    with connection.cursor() as cursor:
        # Reading the old home may keep this transaction waiting.
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute(f"LOCK TABLE {tables}")
        require_empty()
        cursor.execute(f"TRUNCATE {tables}")
        for model in _models():
            try:
                for _ in _copy(model, cursor.cursor):
                    progress(done := done + 1, total)
            except psycopg.Error as error:
                why = error.diag.message_primary or error
                raise Conflict(f"Nothing was moved. PostgreSQL refused {model._meta.db_table}: {why}") from None
        # SQLite remembers the highest key that it ever gave. A deleted row's key may still be named somewhere.
        with connections[SOURCE].cursor() as source:
            highest = dict(source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0").fetchall())
        for meta in (model._meta for model in _models() if model._meta.db_table in highest):
            place = [connection.ops.quote_name(meta.db_table), meta.pk.column]
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [*place, highest[meta.db_table]])
        cursor.execute(f"ANALYZE {tables}")
    return done


def _copy(model: type[Model], cursor: psycopg.Cursor[object]) -> Iterator[None]:
    """Yields after each row."""
    target = connections["default"]
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    table, *columns = map(target.ops.quote_name, [model._meta.db_table, *(str(field.column) for field in fields)])
    rows = model._base_manager.using(SOURCE).order_by("pk").values_list(*(field.attname for field in fields))
    with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
        for row in rows.iterator(_ROWS_IN_MEMORY):
            copy.write_row([field.get_db_prep_save(value, target) for field, value in zip(fields, row, strict=True)])
            yield
