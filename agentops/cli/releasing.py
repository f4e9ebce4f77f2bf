"""Commands that store an agent's versions, and choose the one that new runs use."""

from pathlib import Path

import click

from access.actors import Actor, command_line_actor
from agentops.cli.changes import changes_json, changes_table, reason_option, required_reason_option
from agentops.cli.output import json_option, note, report, table
from runs.agents import versions
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.models import AgentVersion
from runs.record.reading import MAX_SEQ
from runs.schedules.showing import warnings_for
from runs.views.agents import version_rows
from runs.views.changes import page_of
from runs.watching.models import Watch

agent_argument = click.argument("agent")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--no-promote", is_flag=True, help="Store it, but leave new runs on the current version.")
@reason_option
@json_option
def deploy(folder: Path, no_promote: bool, reason: str) -> None:
    actor, agent = command_line_actor(), read_folder(folder)
    name = agent.definition.name
    version, created = versions.deploy(actor, agent, reason, promote=not no_promote)
    current = versions.find_version(actor.workspace, name).number
    for warning in [*(cautions(actor.workspace, agent) if created else ()), *warnings_for(actor, name)]:
        note(f"Warning: {warning}")
    label = f"{name} v{version.number}"
    checking = Watch.objects.filter(candidate=version).exists()
    if checking:
        text = (
            f"Staged {label}. New runs use v{current} until it passes its watch's check. A worker runs that, or"
            f" `agentops watch run {name}` does."
        )
    elif current != version.number:
        text = f"Stored {label}. New runs use v{current} until you promote it."
    elif created:
        text = f"Deployed {label}." + " An agent's first version is always current." * no_promote
    else:
        text = f"{label} is the same, and is current."
    report(
        {"agent": name, "version": version.number, "created": created, "current": current, "checking": checking}, text
    )


@click.command()
@agent_argument
@click.argument("version", type=click.IntRange(1, MAX_SEQ))
@click.option("--override", is_flag=True, help="Even though its watch has not passed it.")
@required_reason_option
@json_option
def promote(agent: str, version: int, override: bool, reason: str) -> None:
    """Make a stored version, newer or older, the one that new runs use. Runs that have begun stay on theirs."""
    actor = command_line_actor()
    switch = versions.promote(actor, agent, version, reason, override=override)
    _print_switch(actor, agent, *switch, "is current already.")


@click.command()
@agent_argument
@required_reason_option
@json_option
def revert(agent: str, reason: str) -> None:
    """Go back to the version that was current before this one. A second revert changes nothing."""
    actor = command_line_actor()
    unchanged = "is current after a revert already. `agentops promote` goes to any other version."
    _print_switch(actor, agent, *versions.revert(actor, agent, reason), unchanged)


def _print_switch(actor: Actor, agent: str, version: AgentVersion, changed: bool, unchanged: str) -> None:
    for warning in warnings_for(actor, agent):
        note(f"Warning: {warning}")
    text = f"New runs of {agent} use v{version.number}." if changed else f"{agent} v{version.number} {unchanged}"
    report({"agent": agent, "current": version.number, "changed": changed}, text)


@click.command()
@agent_argument
@json_option
def list_(agent: str) -> None:
    actor = command_line_actor()
    current = versions.find_version(actor.workspace, agent)
    found, changes = version_rows(current.agent), page_of(versions.history(actor, agent))
    rows = [["VERSION", "STORED (UTC)", "BY", "UNFINISHED RUNS"]]
    for row in found:
        label = f"v{row.version.number}{' (current)' * (row.version == current)}"
        rows.append([label, f"{row.version.created_at:%Y-%m-%d %H:%M}", row.by, str(row.unfinished)])
    listed = [
        {"version": row.version.number, "at": row.version.created_at, "by": row.by, "unfinished_runs": row.unfinished}
        for row in found
    ]
    value = {"agent": agent, "current": current.number, "versions": listed, "changes": changes_json(changes)}
    report(value, f"{table(rows)}\n\n{changes_table(changes)}")
