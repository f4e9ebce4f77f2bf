"""Kills workers at random moments, and checks that nothing is lost or repeated. Exits with 1 on a violation."""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import click
import psycopg

from agentops import startup

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
FAULTS = ("lying-operator", "lost-event")
ROOT = Path(__file__).parents[2]


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(1), default=1000, show_default=True, help="On each database.")
@click.option("--database", type=click.Choice(list(DATABASES)), help="Only this one.")
@click.option("--seed", type=int, default=1, show_default=True, help="For the agents' calls and the kills' moments.")
@click.option("--plant", type=click.Choice(FAULTS), multiple=True, help="A fault that the checks must find.")
def main(kills: int, database: str | None, seed: int, plant: tuple[str, ...]) -> None:
    again = [sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:]]
    if database is None:
        # Django is set up for one database in a process.
        codes = [subprocess.call([*again, "--database", name]) for name in DATABASES]
        sys.exit(int(any(codes)))
    if database == "postgresql" and not os.environ.get("TEST_DATABASE_URL"):
        sys.exit(subprocess.call([ROOT / "scripts" / "with-postgres", "--durable", *again]))

    with _throwaway_install(database):
        from benchmarks.chaos.trial import run_trial

        findings = run_trial(kills, seed, plant)
    print(f"| Seed {seed} | {DATABASES[database]} |\n| --- | --- |")
    print(*(f"| {name} | {figure:,} |" for name, figure in findings.figures.items()), "", sep="\n")
    for violation in findings.violations:
        print(f"VIOLATION {violation}")
    sys.exit(int(bool(findings.violations)))


@contextmanager
def _throwaway_install(database: str) -> Iterator[None]:
    from django.db import connections

    with (
        tempfile.TemporaryDirectory(prefix="agentops-chaos-") as home,
        _new_database() if database == "postgresql" else nullcontext("") as url,
    ):
        for name in [name for name in os.environ if name.startswith(("AGENTOPS_", "DEEPSEEK_", "REDIS_URL"))]:
            del os.environ[name]
        os.environ.update(AGENTOPS_HOME=home, DATABASE_URL=url, no_proxy="127.0.0.1")
        # Only plain HTTP is spoken here, and each worker would spend longer on loading certificates than on a step.
        os.environ.pop("SSL_CERT_FILE", None)
        os.environ["SSL_CERT_DIR"] = home
        startup.start()
        try:
            yield
        finally:
            connections.close_all()


@contextmanager
def _new_database() -> Iterator[str]:
    server_url, name = os.environ["TEST_DATABASE_URL"], f"chaos_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server_url)._replace(path=name).geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    main()
