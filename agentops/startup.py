"""Getting a process ready: Django set up, and the home folder and database created and migrated."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import django

from access.errors import BadInput, Conflict
from agentops.home import home_folder, home_lock, use_home

# Any number will do, as long as every process that migrates uses the same.
MIGRATION_LOCK = 0x41_67_4F_70
# While a PostgreSQL database has this table, a restore into it has not ended.
RESTORING_TABLE = "agentops_restoring"


@cache
def start(restoring: bool = False) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentops.settings"
    try:
        if not restoring:
            use_home()
        django.setup()
        with home_lock():
            _migrate(restoring)
    except OSError as error:
        raise BadInput(f"AGENTOPS_HOME ({home_folder()}) cannot be used: {error.strerror or error}.") from None


def _migrate(restoring: bool) -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    with _one_host_at_a_time():
        if not restoring and RESTORING_TABLE in connection.introspection.table_names():
            raise Conflict("A restore into this database has not ended. If it was cut short, repeat it with --replace.")
        executor = MigrationExecutor(connection)
        graph, applied = executor.loader.graph, executor.loader.applied_migrations
        if unknown := [key for key in applied if key not in graph.nodes and key[0] in executor.loader.migrated_apps]:
            raise BadInput(f"This database was migrated by a newer release ({'.'.join(unknown[0])}). Upgrade.")
        if executor.migration_plan(graph.leaf_nodes()):
            if connection.vendor == "postgresql":
                # Django thinks for a long time inside a migration. The next use of the connection sets it back.
                connection.cursor().execute("SET idle_in_transaction_session_timeout = 0")
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            connection.close()


@contextmanager
def _one_host_at_a_time() -> Iterator[None]:
    """The home folder's lock does not reach other hosts. A direct connection also fails at once, unlike the pool."""
    from django.db import connection

    if connection.vendor != "postgresql":
        yield
        return
    import psycopg

    try:
        direct = psycopg.connect(**{"connect_timeout": 10, **connection.get_connection_params()}, autocommit=True)
    except psycopg.Error as error:
        raise BadInput(f"The database of DATABASE_URL cannot be reached: {str(error).strip()}") from None
    with direct:
        direct.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield
