"""Arguments and options that several commands about runs share."""

from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal, InvalidOperation
from functools import wraps
from typing import Any

import click

from runs.actions import NewLimits
from runs.operating.moving import Move
from runs.record.reading import MAX_SEQ

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]
EVENT = click.IntRange(1, MAX_SEQ)

run_argument = click.argument("run_id", metavar="RUN")
detach_option = click.option("--detach", is_flag=True, help="Only queue it, for a running server or worker.")
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Print no progress.")
off_peak_option = click.option(
    "--off-peak/--any-hour", default=None, help="Whether to sit out peak hours. By default, as agent.toml says."
)
reason_option = click.option("--reason", default="", help="Kept in the record.")


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ValueError(f"{text!r} is not an amount such as 7.50.") from None


def filled(text: str) -> str:
    """An unset shell variable must not pass for an option that was left out."""
    if not text.strip():
        raise ValueError("it is empty.")
    return text


def _gathered(name: str, into: type[Any], *options: Decorator) -> Decorator:
    """The command gets one dataclass in place of an option for each of its fields."""

    def decorate(command: Function) -> Function:
        @wraps(command)
        def gather(**given: Any) -> Any:
            value = into(**{field.name: given.pop(field.name) for field in fields(into)})
            return command(**given, **{name: value})

        decorated: Function = gather
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


limit_options = _gathered(
    "limits",
    NewLimits,
    click.option("--steps", type=int, help="A new limit on the run's steps."),
    click.option("--tool-calls", type=int, help="A new limit on its tool calls."),
    click.option("--cost-usd", type=_decimal, metavar="AMOUNT", help="A new limit on its cost."),
    click.option("--budget", "budget_tokens", type=int, help="A new size, in tokens, for its largest request."),
)
move_options = _gathered(
    "move",
    Move,
    click.option("--version", type=click.IntRange(1, MAX_SEQ), metavar="N", help="Another version of its agent."),
    click.option("--model", type=filled, metavar="NAME", help="Another model."),
    click.option("--endpoint", type=filled, metavar="NAME", help="Another named endpoint."),
    click.option("--policy", type=filled, metavar="NAME", help="Another context policy."),
)
step_option = click.option("--step", type=int, help="The point after this step; 0 is the start.")
event_option = click.option("--event", "seq", type=int, help="The point at this event, such as a checkpoint's.")


def require_one_point(step: int | None, seq: int | None) -> None:
    if (step is None) == (seq is None):
        raise click.UsageError("Give --step or --event, and not both. `agentops checkpoints RUN` lists some events.")
