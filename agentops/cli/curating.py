"""Commands that change what a run's agent has in its context."""

from dataclasses import asdict

import click
import msgspec

from access.actors import command_line_actor
from agentops.cli.options import reason_option, run_argument
from agentops.cli.output import json_option, report, table
from agentops.presenting.runs import rules_json, run_json
from runs import curating
from runs.describing import dollars
from runs.finding import find_run

_TELLING = {"message": curating.say, "rule": curating.add_rule}


@click.command()
@run_argument
@click.argument("text")
@click.option("--as", "kind", type=click.Choice(list(_TELLING)), default="message", show_default=True)
@json_option
def tell(run_id: str, text: str, kind: str) -> None:
    """Send the agent a message, or add a rule."""
    run = _TELLING[kind](command_line_actor(), run_id, text)
    report(run_json(run), f"The agent gets the {kind} before its next step.")


@click.command()
@run_argument
@json_option
def rules(run_id: str) -> None:
    found = rules_json(find_run(command_line_actor(), run_id))
    rows = [[rule["ref"], rule["source"], " ".join(rule["text"].split())] for rule in found]
    report(found, table([["REF", "FROM", "RULE"], *rows]) if rows else "The run has no rules.")


@click.command()
@run_argument
@click.argument("ref")
@reason_option
@json_option
def retire(run_id: str, ref: str, reason: str) -> None:
    """Retire one of a run's rules. REF is from `agentops rules`."""
    run = curating.retire_rule(command_line_actor(), run_id, ref, reason)
    report(run_json(run), f"The rule {ref} is retired. The agent is told before its next step.")


@click.command()
@run_argument
@click.argument("ref")
@click.option("--start", type=int, default=0, help="The first byte.")
@click.option("--end", type=int, help="The byte after the last. [default: as much as a pin holds]")
@click.option("--remove", is_flag=True, help="Unpin it.")
@json_option
def pin(run_id: str, ref: str, start: int, end: int | None, remove: bool) -> None:
    actor = command_line_actor()
    run = curating.unpin(actor, run_id, ref) if remove else curating.pin(actor, run_id, ref, start, end)
    report(run_json(run), f"{ref} is {'no longer pinned' if remove else 'pinned: later epochs keep it'}.")


@click.command()
@run_argument
@click.option("--preview", is_flag=True, help="Only show what it would do.")
@json_option
def compact(run_id: str, preview: bool) -> None:
    """Compact a run before its next request, and show what that is expected to do."""
    act = curating.preview_compaction if preview else curating.request_compaction
    expected = act(command_line_actor(), run_id)
    rows = [["EVENT", "KIND", "TREATMENT", "WHY"]]
    rows += [[str(fate.seq or "-"), fate.kind, fate.treatment, fate.reason] for fate in expected.fates]
    outcome = "Nothing was changed." if preview else "It happens before the run's next request."
    report(
        asdict(expected)
        | {"fates": [msgspec.structs.asdict(fate) for fate in expected.fates], "requested": not preview},
        f"{table(rows)}\n\nEstimated: {expected.tokens_before:,} to {expected.tokens_after:,} tokens, for"
        f" {dollars(expected.cost_usd)}, saving {dollars(expected.saving_a_step_usd)} a step. {outcome}",
    )
