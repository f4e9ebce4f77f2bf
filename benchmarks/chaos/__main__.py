"""Kills workers at random moments, and checks that nothing is lost or repeated. Exits with 1 on a violation."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import click

from agentops import startup
from benchmarks.databases import DATABASES, chosen, database_option, new_database

FAULTS = ("lying-operator", "lost-event")


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(1), default=1000, show_default=True, help="On each database.")
@database_option
@click.option("--seed", type=int, default=1, show_default=True, help="For the agents' calls and the kills' moments.")
@click.option("--plant", type=click.Choice(FAULTS), multiple=True, help="A fault that the checks must find.")
def main(kills: int, database: str | None, seed: int, plant: tuple[str, ...]) -> None:
    again = [sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:]]
    if database is None:
        # Django is set up for one database in a process.
        codes = [subprocess.call([*again, "--database", name]) for name in DATABASES]
        sys.exit(int(any(codes)))
    chosen(database, "benchmarks.chaos")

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
        new_database(database) as url,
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


if __name__ == "__main__":
    main()
