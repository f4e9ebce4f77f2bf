"""Commands that start, stop and resume runs."""

import signal
import sys
import threading
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

import click
from django.db import connections

from access.actors import Actor, command_line_actor
from access.errors import BadInput, Conflict
from agentops.cli.output import json_option, note
from agentops.cli.reading import STAND_IN_LABEL, print_run
from runs import actions
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.agents.inputs import check_inputs
from runs.agents.versions import deploy
from runs.describing import describe
from runs.engine import leases
from runs.engine.endpoints import DEFAULT, STAND_IN
from runs.engine.foreground import drive_until_stopped
from runs.engine.readiness import lacking
from runs.finding import find_run
from runs.models import Run
from runs.record import events as e
from runs.record.reading import load_state
from runs.record.state import ACTIVE, FINAL
from runs.situation import call_in_doubt

_INTERRUPTED = 130
_WORTH_TELLING = (e.ToolResult, e.ModelFaulted, e.CallInterrupted, e.CallSettled, e.EpochStarted)
_VERDICTS: dict[str, e.Verdict] = {"happened": "happened", "run-again": "run_again", "failed": "failed"}
run_argument = click.argument("run_id", metavar="RUN")
input_option = click.option("--input", "inputs", multiple=True, metavar="NAME=VALUE", help="An input of agent.toml.")
detach_option = click.option("--detach", is_flag=True, help="Only queue it, for a running server or worker.")
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Print no progress.")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--goal", required=True, help="What the agent should do.")
@input_option
@click.option("--stand-in", is_flag=True, help="Use a scripted model. It needs no key, and really calls each tool.")
@detach_option
@quiet_option
@json_option
def run(folder: Path, goal: str, inputs: tuple[str, ...], stand_in: bool, detach: bool, quiet: bool) -> None:
    """Deploy an agent folder and drive a run until it stops. Exits with 0 only if the run completed."""
    actor = command_line_actor()
    agent = read_folder(folder)
    values = check_inputs(agent.definition, named_values(inputs))
    endpoint = STAND_IN if stand_in else DEFAULT
    if not detach and (lack := lacking(agent.definition, endpoint)):
        raise BadInput(lack.why + " --stand-in tries the agent on a scripted model." * (lack.cause == "no_endpoint"))
    version, created = deploy(actor, agent, promote=None)
    for caution in cautions(agent) if created else ():
        note(f"Warning: {caution}")
    name = agent.definition.name
    started = actions.start_run(actor, name, goal, values, version=version.number, endpoint=endpoint, leased=not detach)
    if detach:
        print_run(actor, started)
    else:
        _drive(actor, started, quiet, leased=True)


def named_values(pairs: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"--input {pair!r} should be NAME=VALUE.")
        if values.setdefault(name.strip(), value) != value:
            raise BadInput(f"--input {name} is given twice, with different values.")
    return values


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ValueError(f"{text!r} is not an amount such as 7.50.") from None


@click.command()
@run_argument
@click.option("--steps", type=int, help="A new limit on the run's steps.")
@click.option("--tool-calls", type=int, help="A new limit on its tool calls.")
@click.option("--cost-usd", type=_decimal, metavar="AMOUNT", help="A new limit on its cost.")
@click.option("--budget", type=int, help="A new size, in tokens, for its largest request.")
@detach_option
@quiet_option
@json_option
def resume(
    run_id: str,
    steps: int | None,
    tool_calls: int | None,
    cost_usd: Decimal | None,
    budget: int | None,
    detach: bool,
    quiet: bool,
) -> None:
    """Drive a run on until it stops. Takes over at once from a dead process on this host, and watches a live one."""
    actor = command_line_actor()
    found = find_run(actor, run_id)
    if found.status not in (*FINAL, "waiting"):
        try:
            found = actions.resume(actor, run_id, actions.NewLimits(steps, tool_calls, cost_usd, budget))
        except Conflict as refusal:
            note(str(refusal))
            found = find_run(actor, run_id)
    if detach and found.status in ACTIVE:
        print_run(actor, found)
    else:
        _drive(actor, found, quiet)


def _drive(actor: Actor, run: Run, quiet: bool, leased: bool = False) -> None:
    def tell(event: e.Event) -> None:
        if isinstance(event.payload, _WORTH_TELLING):
            # A fault belongs to the step that was being asked for.
            note(f"  step {event.step + isinstance(event.payload, e.ModelFaulted)}: {describe(event)}")

    if not quiet:
        held = not leased and leases.holder(run) == "alive"
        label = f" ({STAND_IN_LABEL})" if run.stand_in else ""
        note(f"Run {run.uid}{label}" + ("; another process is driving it, so this one watches." if held else ""))
    _pause_on_signal(actor, run)
    try:
        run = drive_until_stopped(run, None if quiet else tell, leased=leased)
    except KeyboardInterrupt:
        note(f"Stopped. `agentops resume {run.uid}` goes on from the record.")
        sys.exit(_INTERRUPTED)
    print_run(actor, run)
    sys.exit(0 if run.status == "completed" else 1)


def _pause_on_signal(actor: Actor, run: Run) -> None:
    """The first Ctrl-C lets the call in flight end, so that it is not left in doubt; the second stops at once."""

    def pause_run() -> None:
        with suppress(Conflict):
            actions.pause(actor, run.uid)
        connections.close_all()

    def on_signal(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        note("Pausing once the call in flight has ended. Press Ctrl-C again to stop now.")
        # The signal may have come in the middle of this thread's own transaction.
        threading.Thread(target=pause_run).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)


@click.command()
@run_argument
@click.argument("verdict", type=click.Choice(list(_VERDICTS)))
@click.option("--note", "text", default="", help="What you found. The agent is shown it.")
@json_option
def settle(run_id: str, verdict: str, text: str) -> None:
    """Say what became of a run's call in doubt.

    \b
    happened   it took effect; go on without running it again
    run-again  it did not take effect; run it now
    failed     it did not take effect; tell the agent that it failed
    """
    actor = command_line_actor()
    found = find_run(actor, run_id)
    if (doubt := call_in_doubt(found, load_state(found))) is None:
        raise Conflict(f"Run {run_id} has no call in doubt.")
    print_run(actor, actions.settle(actor, run_id, doubt.started, _VERDICTS[verdict], text))


@click.command()
@run_argument
@click.option("--reason", default="")
@json_option
def pause(run_id: str, reason: str) -> None:
    actor = command_line_actor()
    print_run(actor, actions.pause(actor, run_id, reason))


@click.command()
@run_argument
@click.option("--reason", default="")
@json_option
def cancel(run_id: str, reason: str) -> None:
    actor = command_line_actor()
    print_run(actor, actions.cancel(actor, run_id, reason))
