"""Choosing a database, and a throwaway one on PostgreSQL."""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import click
import psycopg

SQLITE, POSTGRESQL = "sqlite", "postgresql"
DATABASES = {SQLITE: "SQLite", POSTGRESQL: "PostgreSQL"}
database_option = click.option("--database", type=click.Choice(list(DATABASES)), help="Only this one.")


def chosen(database: str | None, module: str) -> list[str]:
    """If these need a PostgreSQL server and none is named, runs the command again beside one, and exits."""
    databases = [database] if database else list(DATABASES)
    if POSTGRESQL in databases and not os.environ.get("TEST_DATABASE_URL"):
        script = Path(__file__).parents[1] / "scripts" / "with-postgres"
        sys.exit(subprocess.call([script, "--durable", sys.executable, "-m", module, *sys.argv[1:]]))
    return databases


@contextmanager
def new_database(database: str, kept_as: str = "") -> Iterator[str]:
    """Its `DATABASE_URL`, which is empty for SQLite. One that is kept is there again the next time."""
    if database == SQLITE:
        yield ""
        return
    server_url, name = os.environ["TEST_DATABASE_URL"], f"benchmark_{kept_as or uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as server:
        if not server.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
            server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server_url)._replace(path=name).geturl()
        finally:
            if not kept_as:
                server.execute(f"DROP DATABASE {name} WITH (FORCE)")
