"""A PostgreSQL database as a file, by pg_dump and pg_restore. A restore comes before Django is set up."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, LiteralString

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from access.errors import BadInput, Conflict
from agentops.startup import MIGRATION_LOCK, RESTORING_TABLE

Connection = psycopg.Connection[tuple[Any, ...]]
_MARK = sql.Identifier(RESTORING_TABLE)
_OUR_TABLES = ("access_", "agentops_", "auth_", "django_", "evidence_", "runs_")


def dump(url: str, target: Path, query: LiteralString) -> list[tuple[Any, ...]]:
    """Returns the rows of the query, as they are in the dump."""
    target.touch(0o600)
    with _connected(url) as database, database.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        ((snapshot,),) = database.execute("SELECT pg_export_snapshot()")
        _run("pg_dump", url, "--format=custom", f"--snapshot={snapshot}", f"--file={target}")
        return database.execute(query).fetchall()


@contextmanager
def restoring(url: str, source: Path) -> Iterator[None]:
    """Loads the dump. Unless the block then ends well, no process on any host will start on the database."""
    with _connected(url) as database:
        if not database.execute("SELECT pg_try_advisory_lock(%s, 0)", [MIGRATION_LOCK]).fetchall()[0][0]:
            raise Conflict("Another restore into this database is under way.")
        _program("pg_restore")
        _claim(database)
        _run("pg_restore", url, "--single-transaction", "--no-owner", "--no-privileges", str(source.absolute()))
        database.execute("ANALYZE")
        yield
        database.execute(sql.SQL("DROP TABLE {}").format(_MARK))


def refuse_anothers(url: str) -> None:
    """Before migrating, which would put our tables among another application's."""
    with _connected(url) as database:
        if others := [name for name in _tables(database) if not name.startswith(_OUR_TABLES)]:
            raise Conflict(f"The database {database.info.dbname} has the table {others[0]}. Name a new, empty one.")


def _tables(database: Connection) -> list[str]:
    listed = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")
    return [name for (name,) in listed]


def _claim(database: Connection) -> None:
    with database.transaction():
        database.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        tables = _tables(database)
        if tables and RESTORING_TABLE not in tables:
            raise Conflict(f"The database {database.info.dbname} has tables. Restore into a new, empty database.")
        # All that is there came from a restore that was cut short.
        for table in tables:
            database.execute(sql.SQL("DROP TABLE {} CASCADE").format(sql.Identifier(table)))
        database.execute(sql.SQL("CREATE TABLE {} ()").format(_MARK))


@contextmanager
def _connected(url: str) -> Iterator[Connection]:
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as database:
            yield database
    except psycopg.Error as error:
        raise BadInput(f"The database of DATABASE_URL failed: {str(error).strip()}") from None


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise BadInput(f"{name} is not on PATH. Install PostgreSQL's client programs, of the server's version.")
    return path


def _run(program: str, url: str, *arguments: str) -> None:
    # Any user of the machine can read a process's arguments.
    parts, env = conninfo_to_dict(url), dict(os.environ)
    if password := parts.pop("password", None):
        env["PGPASSWORD"] = str(password)
    command = [_program(program), "--no-password", f"--dbname={make_conninfo('', **parts)}", *arguments]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BadInput(f"{program} failed: {done.stderr.strip()[-2000:]}")
