"""The command for the install's health."""

import sys

import click

from access.actors import command_line_actor
from agentops.cli.output import json_option, paragraphs, report, table
from agentops.readiness import readiness
from runs.monitoring.health import Health, health_of

_TIME = "%Y-%m-%d %H:%M:%S"


@click.command()
@json_option
def health() -> None:
    """Show workers, the queue, stalled runs, provider errors and the upkeep. Exit code 1 means something is wrong."""
    found = health_of(command_line_actor(), readiness)
    verdict = "\n".join(problem.message for problem in found.problems) or "Nothing is wrong."
    oldest = found.oldest_queued
    queue = f"Runs that wait for a worker: {found.queued_runs:,}."
    queue += f" The oldest, {oldest.run}, since {oldest.since:{_TIME}} UTC." if oldest else ""
    tables = (table([heads.split("|"), *rows]) for heads, rows in _tables(found).items() if rows)
    report(found, paragraphs(verdict, queue, *tables))
    sys.exit(0 if found.ok else 1)


def _tables(found: Health) -> dict[str, list[list[str]]]:
    return {
        "ROLE|HOST|PID|BUSY|VERSION|LAST SEEN (UTC)": [
            [
                *(p.role, p.host, str(p.pid), f"{p.busy}/{p.threads}" if p.threads else "-", p.version),
                f"{p.last_seen:{_TIME}}" + ("" if p.alive else ", silent"),
            ]
            for p in found.processes
        ],
        "WITHOUT PROGRESS|AGENT|SINCE (UTC)": [[r.run, r.agent, f"{r.since:{_TIME}}"] for r in found.longest_stalled],
        "ENDPOINT|ERROR|IN THE LAST HOUR": [[e.endpoint, e.cause, f"{e.count:,}"] for e in found.provider_errors],
        "ENDPOINT|CALLS|WAITING": [
            [c.endpoint, f"{c.in_flight}/{c.limit}", f"{c.waiting:,}"] for c in found.provider_calls
        ],
        "CHORE|BACKLOG|LATE": [
            [b.chore, f"{b.waiting:,}", f"{b.late_seconds:,.0f} s" if b.late_seconds else "-"] for b in found.backlogs
        ],
    }
