"""Commands that start and stop runs."""

from pathlib import Path

import click

from access.actors import command_line_actor
from access.errors import BadInput, Conflict
from agentops.cli.approving import refuse_an_echo
from agentops.cli.foreground import drive_new
from agentops.cli.options import (
    EVENT,
    detach_option,
    filled,
    off_peak_option,
    quiet_option,
    reason_option,
    run_argument,
)
from agentops.cli.output import json_option, note
from agentops.cli.reading import print_run
from runs import actions
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.agents.inputs import check_inputs
from runs.agents.versions import deploy
from runs.engine.endpoints import DEFAULT, STAND_IN
from runs.engine.readiness import lacking
from runs.finding import find_run
from runs.money import waiting
from runs.record import events as e
from runs.record.reading import load_state
from runs.situation import call_in_doubt

_VERDICTS: dict[str, e.Verdict] = {"happened": "happened", "run-again": "run_again", "failed": "failed"}
input_option = click.option("--input", "inputs", multiple=True, metavar="NAME=VALUE", help="An input of agent.toml.")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--goal", required=True, help="What the agent should do.")
@input_option
@click.option("--stand-in", is_flag=True, help="Use a scripted model. It needs no key, and really calls each tool.")
@click.option("--endpoint", type=filled, metavar="NAME", help="The one at AGENTOPS_ENDPOINT_<NAME>_URL.")
@off_peak_option
@detach_option
@quiet_option
@json_option
def run(
    folder: Path,
    goal: str,
    inputs: tuple[str, ...],
    stand_in: bool,
    endpoint: str | None,
    off_peak: bool | None,
    detach: bool,
    quiet: bool,
) -> None:
    """Deploy an agent folder and drive a run until it stops. Exits with 0 only if the run completed."""
    if stand_in and endpoint not in (None, STAND_IN):
        raise click.UsageError("Give --stand-in or --endpoint, and not both.")
    actor = command_line_actor()
    agent = read_folder(folder)
    values = check_inputs(agent.definition, named_values(inputs))
    endpoint = STAND_IN if stand_in else endpoint or DEFAULT
    if not detach and (lack := lacking(agent.definition, endpoint)):
        raise BadInput(lack.why + " --stand-in tries the agent on a scripted model." * (lack.cause == "no_endpoint"))
    version, created = deploy(actor, agent, promote=None)
    for caution in cautions(actor.workspace, agent) if created else ():
        note(f"Warning: {caution}")
    name = agent.definition.name
    if created and version.agent.current != version:
        note(f"{name} has a watch, so v{version.number} is staged: only this run uses it.")
    started = actions.start_run(
        actor, name, goal, values, version=version.number, endpoint=endpoint, leased=not detach, off_peak=off_peak
    )
    drive_new(actor, started, detach, quiet)


def named_values(pairs: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"--input {pair!r} should be NAME=VALUE.")
        if values.setdefault(name.strip(), value) != value:
            raise BadInput(f"--input {name} is given twice, with different values.")
    return values


@click.command()
@run_argument
@click.argument("verdict", type=click.Choice(list(_VERDICTS)))
@click.argument("request", metavar="[REQUEST]", type=EVENT, required=False)
@click.option("--note", "text", default="", help="What you found. The agent is shown it.")
@json_option
def settle(run_id: str, verdict: str, request: int | None, text: str) -> None:
    """Say what became of a run's call in doubt. REQUEST names the try, by its tool_call event or its inbox item.

    \b
    happened   it took effect; go on without running it again
    run-again  it did not take effect; run it now
    failed     it did not take effect; tell the agent that it failed
    """
    actor = command_line_actor()
    found = find_run(actor, run_id)
    state = load_state(found)
    doubt = call_in_doubt(found, state, even_if_active=True)
    if doubt and not request:
        refuse_an_echo(actor, run_id, doubt.started, e.CallSettled, text, verdict=_VERDICTS[verdict])
    # The inbox lists a doubt under the event of its stop.
    item = state.item(request or 0)
    if (started := doubt.started if doubt and (not request or (item and item.kind == "stop")) else request) is None:
        raise Conflict(f"Run {run_id} has no call in doubt.")
    print_run(actor, actions.settle(actor, run_id, started, _VERDICTS[verdict], text))


@click.command()
@run_argument
@reason_option
@json_option
def pause(run_id: str, reason: str) -> None:
    actor = command_line_actor()
    print_run(actor, actions.pause(actor, run_id, reason))


@click.command()
@run_argument
@click.argument("switch", type=click.Choice(["on", "off"]))
@json_option
def set_off_peak(run_id: str, switch: str) -> None:
    actor = command_line_actor()
    print_run(actor, waiting.set_off_peak(actor, run_id, switch == "on"))


@click.command()
@run_argument
@reason_option
@json_option
def cancel(run_id: str, reason: str) -> None:
    actor = command_line_actor()
    print_run(actor, actions.cancel(actor, run_id, reason))


@click.command()
@run_argument
@reason_option
@json_option
def rerun(run_id: str, reason: str) -> None:
    """Cancel a subtask, and have its parent start a fresh one in its place. Prints the parent."""
    actor = command_line_actor()
    print_run(actor, actions.rerun(actor, run_id, reason))
