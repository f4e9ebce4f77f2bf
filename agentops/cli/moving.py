"""`move-from` and `keys`. The first brings the old keys before Django is set up, which would make new ones."""

import sys
from pathlib import Path

import click

from access.errors import BadInput
from agentops import startup
from agentops.cli.output import json_option, progress, report
from agentops.keys import as_settings
from agentops.moving.keys import bring
from agentops.moving.source import held_alone


@click.command()
@click.argument("old_home", type=click.Path(path_type=Path))
@json_option
def move_from(old_home: Path) -> None:
    """Copy an embedded install into the empty database of DATABASE_URL and the blob store, and verify it there."""
    try:
        with held_alone(old_home):
            bring(old_home)
            startup.start()
            from agentops.moving.move import move
            from runs.describing import counted

            moved = move(old_home, progress)
    except OSError as error:
        raise BadInput(f"The move failed: {error}.") from None
    verdict = moved.verdict
    outcome = counted(len(verdict.problems), "problem") if verdict.problems else "all intact"
    lines = [
        *verdict.lines,
        f"Copied {counted(moved.rows, 'row')} and {counted(moved.blobs, 'large blob')}.",
        f"Checked {counted(verdict.runs, 'run')} with {counted(verdict.events, 'event')}: {outcome}.",
        f"Do not start {old_home} again, or its runs and schedules go on in both places. Erasure does not reach it,"
        " so delete it when you are sure.",
    ]
    counts = {"rows": moved.rows, "blobs": moved.blobs, "runs": verdict.runs, "events": verdict.events}
    report({"ok": not verdict.problems, **counts, "problems": verdict.problems}, "\n".join(lines))
    sys.exit(1 if verdict.problems else 0)


@click.command()
@json_option
def keys() -> None:
    """Print the secret key and the signing key as lines for an .env file, so that other hosts can share them."""
    found = as_settings()
    report(found, "\n".join(f"{name}={value}" for name, value in found.items()))
