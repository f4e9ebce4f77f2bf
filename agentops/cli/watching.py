"""Commands for regression watches."""

import signal
import sys
from pathlib import Path

import click
from django.db import DatabaseError

from access.actors import command_line_actor
from access.errors import Refusal
from agentops.cli.changes import reason_option
from agentops.cli.options import filled, quiet_option
from agentops.cli.output import json_option, note, paragraphs, report, report_error, section, table
from agentops.cli.reading import STAND_IN_LABEL
from agentops.demo.suites import task_file
from agentops.presenting.watches import METHOD, figure_rows
from runs.agents.folder import read_folder
from runs.evaluating.parsing import agent_folder, read_task_set
from runs.record.reading import MAX_SEQ
from runs.watching import checking, managing
from runs.watching.finding import checks_of, find_check, find_watch, watches
from runs.watching.models import Outcome
from runs.watching.showing import FullReport, WatchReport, check_report, full_report, watch_report

_UNFINISHED, _INTERRUPTED = 3, 130
_EXIT_CODES: dict[str, int] = {Outcome.PASSED: 0, Outcome.REGRESSED: 1, Outcome.UNMATCHED: 4}
_RECENT_CHECKS = 20
_NUMBER = click.IntRange(1, MAX_SEQ)
agent_argument = click.argument("agent")


@click.group()
@json_option
def watch() -> None:
    """Check an agent's cost each week, and each new version before it becomes current."""


@watch.command("set")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--agent", type=filled, help="A deployed agent, in place of the file's.")
@click.option("--endpoint", type=filled, metavar="NAME", help="Such as stand-in, which is the default with no key.")
@click.option("--tolerance", type=int, help=f"The percent by which the p95 of cost may rise: {managing.TOLERANCE}.")
@click.option("--pass-drop", type=int, help=f"The points by which the pass rate may fall: {managing.PASS_DROP}.")
@reason_option
@json_option
def set_(
    file: Path, agent: str | None, endpoint: str | None, tolerance: int | None, pass_drop: int | None, reason: str
) -> None:
    """Save a task set as a deployed agent's watch. Options that are left out stay as they were."""
    tasks = read_task_set(file := task_file(file))
    if agent is None:
        agent = read_folder(folder).definition.name if (folder := agent_folder(file, tasks)) else tasks.agent
    saved = managing.save(
        command_line_actor(), tasks, agent, endpoint=endpoint, tolerance=tolerance, pass_drop=pass_drop, reason=reason
    )
    found = watch_report(saved)
    waits = found.latest and found.latest.outcome == Outcome.OPEN
    report(
        found,
        paragraphs(_facts(found), f"A worker runs its check, or `agentops watch run {agent}` does." * bool(waits)),
    )


@watch.command("list")
@json_option
def list_() -> None:
    """List the watches, each with its latest check."""
    found = list(map(watch_report, watches(command_line_actor())))
    rows = [
        [it.agent, it.endpoint, f"{it.next_at:%Y-%m-%d %H:%M}", it.latest.outcome if it.latest else "-"] for it in found
    ]
    empty = "There are no watches. `agentops watch set FILE` adds one."
    report(found, table([["AGENT", "ENDPOINT", "NEXT (UTC)", "LATEST"], *rows]) if rows else empty)


@watch.command()
@agent_argument
@click.argument("check", type=_NUMBER, required=False)
@json_option
def show(agent: str, check: int | None) -> None:
    """Show a watch with its latest checks, or one check."""
    actor = command_line_actor()
    saved = find_watch(actor, agent)
    if check:
        _print(full_report(actor, find_check(saved, check)))
        return
    found, checks = watch_report(saved), list(map(check_report, checks_of(saved)[:_RECENT_CHECKS]))
    rows = [
        [
            *(str(it.check), f"{it.created_at:%Y-%m-%d %H:%M}", f"v{it.version}", it.occasion),
            it.outcome + ", accepted" * bool(it.accepted_at) + f" ({STAND_IN_LABEL})" * it.stand_in,
        ]
        for it in checks
    ]
    history = table([["CHECK", "QUEUED (UTC)", "VERSION", "OCCASION", "OUTCOME"], *rows])
    report({**vars(found), "checks": checks}, paragraphs(_facts(found), history))


@watch.command()
@agent_argument
@click.option("--version", type=_NUMBER, metavar="N", help="By default the staged version, or else the current one.")
@click.option("--again", is_flag=True, help="Make a new check, though its deploy has just had one.")
@quiet_option
@json_option
def run(agent: str, version: int | None, again: bool, quiet: bool) -> None:
    """Check a version now, and wait for the result.

    Exits with 0 if it passed, 1 if it regressed, 3 if it could not finish, and 4 if there is no accepted result.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        actor = command_line_actor()
        check = managing.start_check(actor, agent, version, or_recent=not again)
        if not quiet:
            note(f"Check {check.number}, of {agent} v{check.version.number}.")
        found = full_report(actor, checking.finish(check))
        current = watch_report(find_watch(actor, agent)).current
    except (Refusal, DatabaseError) as error:
        # Any other command exits with 1 here, which CI would take for a regression.
        report_error(str(error))
        sys.exit(_UNFINISHED)
    except KeyboardInterrupt:
        note("Stopped. A worker, or this command, goes on from the record.")
        sys.exit(_INTERRUPTED)
    _print(found, f"New runs use v{current}.")
    sys.exit(_EXIT_CODES.get(found.outcome, _UNFINISHED))


@watch.command()
@agent_argument
@click.argument("check", type=_NUMBER)
@reason_option
@json_option
def accept(agent: str, check: int, reason: str) -> None:
    """Compare later checks with this one, and let its version be promoted."""
    found = check_report(managing.accept(command_line_actor(), agent, check, reason))
    report(found, f"Later checks of {agent} are compared with check {check}, of v{found.version}.")


@watch.command()
@agent_argument
@reason_option
@json_option
def remove(agent: str, reason: str) -> None:
    """Remove a watch and its checks. Their evaluations and runs stay."""
    removed = managing.remove(command_line_actor(), agent, reason)
    report({"agent": agent, "removed": removed}, f"{agent} has no watch{' now' * removed}.")


def _facts(it: WatchReport) -> str:
    return table(
        [
            ["Agent", f"{it.agent} v{it.current}" + f"; v{it.staged} is staged" * bool(it.staged)],
            ["Endpoint", it.endpoint],
            ["Tolerance", f"{it.tolerance_percent}% on the p95 of cost, {it.pass_drop_points} points on the pass rate"],
            ["Accepted", f"check {it.accepted_check}" if it.accepted_check else "nothing yet"],
            ["Next", f"{it.next_at:%Y-%m-%d %H:%M} UTC"],
        ]
    )


def _print(it: FullReport, ending: str = "") -> None:
    comparison = it.comparison
    suspects = [
        suspect.words + f"\n  /runs/{suspect.run}/events/{suspect.event}/" * bool(suspect.event)
        for suspect in (comparison.suspects if comparison else ())
    ]
    text = paragraphs(
        f"Check {it.check} of {it.agent} v{it.version}: {it.outcome}{f' ({STAND_IN_LABEL})' * it.stand_in}\n{it.why}",
        section("Where it comes from", suspects),
        section("The prefix first differs at", [it.broken_prefix.words] if it.broken_prefix else []),
        table(figure_rows(comparison)) if comparison else "",
        METHOD if comparison else "",
        f"`agentops evaluations {it.evaluation_id}` has its runs." if it.evaluation_id else "",
        ending,
    )
    report(it, text)
