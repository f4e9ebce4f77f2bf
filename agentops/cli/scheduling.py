"""Commands for schedules."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import click

from access.actors import Actor, actor_name, command_line_actor
from access.errors import BadInput, Conflict
from agentops.cli.changes import changes_json, changes_table, reason_option
from agentops.cli.driving import input_option, named_values
from agentops.cli.options import off_peak_option
from agentops.cli.output import Command, json_option, report, table
from agentops.presenting.schedules import schedule_json, start_json, summary_json
from runs.schedules import managing, showing
from runs.schedules.computed import COMPUTED
from runs.schedules.deciding import MAX_HISTORY
from runs.schedules.models import Missed, Outcome, Overlap
from runs.schedules.plans import HOURS, Plan, plan_of
from runs.views.changes import page_of
from runs.views.excerpts import one_line

name_argument = click.argument("name")


def plan_options(required: bool) -> Callable[[Command], Command]:
    def default(value: str) -> str:
        return f" Default: {value}." if required else ""

    options = [
        click.option("--agent", required=required, help="A deployed agent. Each run uses its current version."),
        click.option("--cron", required=required, help='Five fields, as in "0 6 1 * *", or @daily and the like.'),
        click.option("--zone", help=f"A time zone, such as Europe/Berlin.{default(Plan.zone)}"),
        click.option("--goal", required=required, help="What the agent should do."),
        input_option,
        click.option("--computed", multiple=True, metavar="NAME=KIND", help=f"KIND: {', '.join(COMPUTED)}."),
        click.option("--endpoint", help=f"An endpoint's name, such as stand-in.{default(Plan.endpoint)}"),
        click.option(
            "--overlap", type=click.Choice(Overlap.values), help=f"If a run is still going.{default(Plan.overlap)}"
        ),
        click.option("--missed", type=click.Choice(Missed.values), help=f"If times were missed.{default(Plan.missed)}"),
        off_peak_option,
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.group()
@json_option
def schedule() -> None:
    """Start runs on a schedule. A server or a worker must be running for that."""


@schedule.command("list")
@json_option
def list_() -> None:
    """List the schedules, each with its next time."""
    summaries = showing.summaries(command_line_actor())
    rows = [["NAME", "STATUS", "AGENT", "CRON", "ZONE", "NEXT", "LAST"]]
    for each in summaries:
        it, last = each.schedule, each.last.outcome if each.last else "-"
        rows.append([it.name, each.status, it.agent, it.cron, it.zone, _time(each.next_at), last])
    empty = "There are no schedules. `agentops schedule create` adds one."
    report([summary_json(each) for each in summaries], table(rows) if summaries else empty)


@schedule.command()
@name_argument
@click.option("--limit", type=click.IntRange(1, MAX_HISTORY), default=20, help="How much of its history. Default: 20.")
@json_option
def show(name: str, limit: int) -> None:
    """Show a schedule with its next times, its starts and skips, and who changed it."""
    _print(command_line_actor(), name, limit)


@schedule.command()
@name_argument
@plan_options(required=True)
@reason_option
@json_option
def create(name: str, inputs: tuple[str, ...], computed: tuple[str, ...], reason: str, **parts: Any) -> None:
    """Add a schedule."""
    actor = command_line_actor()
    plan = Plan(inputs=named_values(inputs), computed=_kinds(computed), **_given(parts))
    managing.create(actor, name, plan, reason)
    _print(actor, name)


@schedule.command()
@name_argument
@plan_options(required=False)
@reason_option
@json_option
def edit(name: str, inputs: tuple[str, ...], computed: tuple[str, ...], reason: str, **parts: Any) -> None:
    """Change what is given, and keep the rest. `--input NAME=` removes an input."""
    actor = command_line_actor()
    old = managing.find_schedule(actor, name)
    fixed, kinds = named_values(inputs), _kinds(computed)
    plan = replace(
        plan_of(old),
        inputs={key: value for key, value in old.inputs.items() if key not in kinds} | fixed,
        computed={key: kind for key, kind in old.computed.items() if key not in fixed} | kinds,
        **_given(parts),
    )
    managing.edit(actor, name, plan, reason, revision=old.revision)
    _print(actor, name)


@schedule.command()
@name_argument
@reason_option
@json_option
def pause(name: str, reason: str) -> None:
    """Start nothing until it is resumed. Its runs go on."""
    actor = command_line_actor()
    _print(actor, managing.pause(actor, name, reason).name)


@schedule.command()
@name_argument
@reason_option
@json_option
def resume(name: str, reason: str) -> None:
    """Go on from its next time."""
    actor = command_line_actor()
    _print(actor, managing.resume(actor, name, reason).name)


@schedule.command()
@name_argument
@reason_option
@json_option
def delete(name: str, reason: str) -> None:
    """Delete it and its history of starts. Its runs stay."""
    deleted = managing.delete(command_line_actor(), name, reason)
    report({"name": name, "deleted": deleted}, f"Schedule {name} {'is' if deleted else 'was already'} deleted.")


@schedule.command()
@name_argument
@click.option("--as-of", default="", metavar="TIME", help="Compute inputs for this date or time, in its zone.")
@click.option("--key", default="", help="A second command with the same key starts nothing more.")
@reason_option
@json_option
def run(name: str, as_of: str, key: str, reason: str) -> None:
    """Queue a run now, for a server or worker. Without --key, a repeat within a minute prints the same start."""
    actor = command_line_actor()
    start = managing.run_now(actor, name, reason, as_of=as_of, key=key)
    if start.outcome == Outcome.FAILED:
        raise Conflict(f"Nothing was started. {start.reason}")
    entry = showing.entries(managing.find_schedule(actor, name), [start])[0]
    report(start_json(entry), f"Started {start.run.uid}." if start.run else f"It is {start.outcome}. {entry.why}")


def _kinds(pairs: tuple[str, ...]) -> dict[str, str]:
    kinds = {name.strip(): kind.strip() for name, _, kind in (pair.partition("=") for pair in pairs)}
    if len(kinds) < len(pairs) or not all(kinds.values()):
        raise BadInput("Give --computed once for each input, as NAME=KIND: month=previous_month, say.")
    return kinds


def _given(parts: dict[str, Any]) -> dict[str, Any]:
    return {part: value for part, value in parts.items() if value is not None}


def _time(moment: datetime | None) -> str:
    return f"{moment:%a %Y-%m-%d %H:%M %Z}" if moment else "-"


def _print(actor: Actor, name: str, limit: int = 0) -> None:
    found = managing.find_schedule(actor, name)
    summary, plan = showing.summaries(actor, name=name)[0], plan_of(found)
    owner, trouble = actor_name(found.owner), showing.trouble(found)
    upcoming = [] if found.paused else showing.upcoming(plan)
    value = schedule_json(actor, name)
    facts = [
        ["Schedule", f"{name} ({summary.status})"],
        ["When", f"{summary.words}, {plan.zone} ({plan.cron})"],
        ["Agent", f"{plan.agent}, on the endpoint {plan.endpoint}"],
        ["Goal", one_line(plan.goal)],
        *(["Input", f"{key}={one_line(str(fixed))}"] for key, fixed in plan.inputs.items()),
        ["Rules", f"overlap: {plan.overlap}; missed: {plan.missed}"],
        ["Hours", HOURS[plan.off_peak]],
        ["Owner", owner],
        *([["Cannot start", trouble]] if trouble else []),
        *(
            ["" if place else "Next", "  ".join([_time(moment), *map("=".join, values.items())])]
            for place, (moment, values) in enumerate(upcoming)
        ),
    ]
    sections = [table(facts)]
    if limit:
        history, changes = showing.history(found, size=limit), page_of(managing.changes(actor, name), size=limit)
        value |= {"starts": [start_json(entry) for entry in history], "changes": changes_json(changes)}
        sections += [_history_table(history), changes_table(changes)]
    report(value, "\n\n".join(sections))


def _history_table(history: list[showing.Entry]) -> str:
    rows = [["DUE", "OUTCOME", "RUN", "WHY"]]
    for entry in history:
        start = entry.start
        more = f" and {start.times - 1:,} more" if start.times > 1 else ""
        rows.append([_time(entry.due_at) + more, start.outcome, start.run.uid if start.run else "-", entry.why])
    return table(rows) if history else "It has not been due yet."
