"""What is asked of each contender's database: that it is durable, and how large it is."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import scalar_row

AnyConnection = sqlite3.Connection | psycopg.Connection[Any]
_SYNCHRONOUS = ("OFF", "NORMAL", "FULL", "EXTRA")
_OWN_TABLES = (
    "FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')"
)


class NotDurable(Exception):
    """Its times cannot be compared with the others'."""


def durable_journal(connection: AnyConnection) -> str:
    """The kind of journal, if a commit on this very connection would outlast a power cut."""
    if isinstance(connection, sqlite3.Connection):
        (journal,) = connection.execute("PRAGMA journal_mode").fetchone()
        (synchronous,) = connection.execute("PRAGMA synchronous").fetchone()
        if _SYNCHRONOUS[synchronous] != "FULL" or journal in ("off", "memory"):
            raise NotDurable(f"It wrote with synchronous={_SYNCHRONOUS[synchronous]} and journal_mode={journal}.")
        return str(journal).upper()
    with connection.cursor(row_factory=scalar_row) as cursor:
        for setting in ("fsync", "synchronous_commit", "full_page_writes"):
            if (value := cursor.execute(f"SHOW {setting}").fetchone()) != "on":
                raise NotDurable(f"It wrote with {setting}={value}.")
        if table := cursor.execute(f"SELECT relname {_OWN_TABLES} AND relpersistence = 'u'").fetchone():
            raise NotDurable(f"Its table {table} is unlogged.")
    return "WAL"


def megabytes(folder: Path, url: str) -> float:
    """Its files, tables and indexes as they lie, without journals and without PostgreSQL's own catalogue."""
    files = [path for path in folder.rglob("*") if path.is_file() and ".sqlite3-" not in path.name]
    size = sum(_pages_size(path) if path.suffix == ".sqlite3" else path.stat().st_size for path in files)
    if url:
        with psycopg.connect(url, row_factory=scalar_row) as connection:
            size += int(connection.execute(f"SELECT sum(pg_total_relation_size(oid)) {_OWN_TABLES}").fetchone() or 0)
    return size / 1e6


def vacuum(url: str) -> None:
    """As autovacuum would within a minute, so that sizes and plans do not depend on whether it has been."""
    if url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")


def _pages_size(database: Path) -> int:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return int(
            connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        )
