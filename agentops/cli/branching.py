"""Commands that make a new run out of another."""

from dataclasses import asdict, replace
from pathlib import Path

import click

from access.actors import command_line_actor
from access.errors import BadInput
from agentops.cli.driving import input_option, named_values
from agentops.cli.foreground import drive_new
from agentops.cli.options import (
    detach_option,
    event_option,
    filled,
    limit_options,
    move_options,
    quiet_option,
    reason_option,
    require_one_point,
    run_argument,
    step_option,
)
from agentops.cli.output import json_option, paragraphs, report
from runs.actions import NewLimits
from runs.agents.folder import read_folder
from runs.agents.text import decode_text
from runs.agents.versions import deploy
from runs.operating import forking, revising
from runs.operating.adopting import Adopter
from runs.operating.moving import Move

# More than the largest budget holds, even as UTF-32.
_MOST_FILE_BYTES = 20_000_000


@click.command()
@run_argument
@step_option
@event_option
@click.option("--agent", metavar="FOLDER|NAME", help="For an imported run: the agent that goes on with it.")
@input_option
@click.option("--goal", type=filled, metavar="TEXT", help="Another goal.")
@click.option("--instructions", type=click.Path(path_type=Path), metavar="FILE", help="Other instructions.")
@move_options
@limit_options
@click.option("--stub-effects", is_flag=True, help="Really call only the tools that read.")
@click.option("--key", default="", help="The same command gives the same fork; another key gives another.")
@reason_option
@detach_option
@quiet_option
@json_option
def fork(
    run_id: str,
    step: int | None,
    seq: int | None,
    agent: str | None,
    inputs: tuple[str, ...],
    goal: str | None,
    instructions: Path | None,
    move: Move,
    limits: NewLimits,
    stub_effects: bool,
    key: str,
    reason: str,
    detach: bool,
    quiet: bool,
) -> None:
    """Start a new run from a point of another, and drive it until it stops. Exits with 0 only if it completed."""
    require_one_point(step, seq)
    actor = command_line_actor()
    if inputs and not agent:
        raise click.UsageError("--input goes with --agent.")
    if agent and (Path(agent) / "agent.toml").exists():
        folder = read_folder(Path(agent))
        agent, move = folder.definition.name, replace(move, version=deploy(actor, folder)[0].number)
    run = forking.fork(
        actor,
        run_id,
        step=step,
        seq=seq,
        adopter=Adopter(agent, named_values(inputs)) if agent else None,
        goal=goal,
        instructions=_read(instructions) if instructions else None,
        move=move,
        limits=limits,
        stub_effects=stub_effects,
        reason=reason,
        key=key,
        leased=not detach,
    )
    drive_new(actor, run, detach, quiet)


def _read(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            content = opened.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{file} cannot be read: {error.strerror or error}.") from None
    if len(content) > _MOST_FILE_BYTES:
        raise BadInput(f"{file} has over {_MOST_FILE_BYTES:,} bytes, which no prompt can hold.")
    if not (text := decode_text(file, content)).strip():
        raise BadInput(f"{file} is empty.")
    return text


@click.command()
@run_argument
@click.option("--goal", help="The new goal.")
@click.option("--preview", is_flag=True, help="Only show the handoff.")
@click.option("--accepted", multiple=True, metavar="LINE", help="What is accepted, in place of the record's list.")
@click.option("--rejected", multiple=True, metavar="LINE", help="Likewise, what is rejected.")
@click.option("--open", multiple=True, metavar="LINE", help="Likewise, what is still open.")
@reason_option
@detach_option
@quiet_option
@json_option
def revise(
    run_id: str, goal: str | None, preview: bool, reason: str, detach: bool, quiet: bool, **parts: tuple[str, ...]
) -> None:
    """End a run, and drive its next version, which starts from a new goal and a handoff.

    Give a part of the handoff once for each line, or as "" to leave it empty.
    """
    if goal is None and not preview:
        raise click.UsageError("Give the new --goal, or --preview to see the handoff first.")
    actor = command_line_actor()
    draft = revising.draft(actor, run_id)
    given = {name: "\n".join(f"- {line}" for line in lines if line.strip()) for name, lines in parts.items() if lines}
    handoff = replace(draft.handoff, **given)
    if preview:
        outcome = f"It cannot be done now. {draft.obstacle}" if draft.obstacle else "Nothing was changed."
        report(
            asdict(handoff) | {"obstacle": draft.obstacle and draft.obstacle.words}, paragraphs(handoff.text(), outcome)
        )
    else:
        drive_new(actor, revising.revise(actor, run_id, goal or "", handoff, reason, leased=not detach), detach, quiet)
