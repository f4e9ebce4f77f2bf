"""The command that writes a note on an event."""

import click

from access.actors import command_line_actor
from agentops.cli.options import run_argument
from agentops.cli.output import json_option, report
from runs.annotating import annotate
from runs.record.reading import MAX_SEQ


@click.command()
@run_argument
@click.argument("event", type=click.IntRange(1, MAX_SEQ))
@click.argument("text")
@json_option
def note(run_id: str, event: int, text: str) -> None:
    """Write a note on an event, for people. The agent never sees it."""
    made = annotate(command_line_actor(), run_id, event, text)
    report({"seq": made.seq, "event": event, "evidence": made.evidence}, f"Noted on event {event}.")
