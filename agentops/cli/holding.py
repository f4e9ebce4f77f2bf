"""Commands for holds."""

import click

from access import audit
from access.actors import command_line_actor
from agentops.cli.changes import changes_json, changes_table, reason_option
from agentops.cli.output import Command, json_option, report, table
from agentops.presenting.operating import hold_json
from runs.operating import holds
from runs.views.changes import page_of
from runs.views.excerpts import one_line
from runs.views.holds import ShownHold, shown_holds

MAX_HISTORY = 10_000


def scope_options(command: Command) -> Command:
    command = click.option("--workspace", is_flag=True, help="Every agent, run and schedule.")(command)
    command = click.option("--tool", help="A tool: of --agent, or of every agent that has it.")(command)
    return click.option("--agent", help="An agent, with its runs and schedules.")(command)


def _scope(agent: str | None, tool: str | None, workspace: bool) -> dict[str, str]:
    # An unset shell variable must not widen the hold.
    if "" in (agent, tool) or workspace == bool(agent or tool):
        raise click.UsageError("Name an --agent, a --tool or both; or give --workspace alone.")
    return {"agent": agent or "", "tool": tool or ""}


@click.command()
@scope_options
@click.option("--reason", required=True, help="Kept in the audit log, and shown on what the hold stops.")
@json_option
def hold(agent: str | None, tool: str | None, workspace: bool, reason: str) -> None:
    """Hold a tool, an agent or the workspace. Calls in flight end; runs then wait until the hold is lifted."""
    actor = command_line_actor()
    placed = holds.place(actor, reason, **_scope(agent, tool, workspace))
    shown = next((each for each in shown_holds(actor) if each.hold == placed), None)
    shown = shown or ShownHold(placed, holds.scope(placed.agent, placed.tool), placed.placed_by, 0, 0)
    report(hold_json(shown), f"There is a hold on {shown.scope}: {one_line(placed.reason)}")


@click.command()
@scope_options
@reason_option
@json_option
def lift(agent: str | None, tool: str | None, workspace: bool, reason: str) -> None:
    actor, scope = command_line_actor(), _scope(agent, tool, workspace)
    lifted = holds.lift(actor, reason, **scope)
    remaining = shown_holds(actor)
    text = f"{'Lifted the' if lifted else 'There is no'} hold on {holds.scope(**scope)}."
    if remaining:
        text += f" Still held: {'; '.join(shown.scope for shown in remaining)}."
    report({"lifted": lifted, "holds": [hold_json(shown) for shown in remaining]}, text)


@click.command()
@click.option("--history", type=click.IntRange(1, MAX_HISTORY), metavar="N", help="The latest N changes instead.")
@json_option
def list_(history: int | None) -> None:
    actor = command_line_actor()
    if history:
        changes = page_of(audit.entries(actor, "hold"), size=history)
        report(changes_json(changes), changes_table(changes))
        return
    found = shown_holds(actor)
    rows = [["HOLD ON", "RUNS WAITING", "SINCE (UTC)", "BY", "REASON"]]
    for shown in found:
        since = f"{shown.hold.placed_at:%Y-%m-%d %H:%M}"
        rows.append([shown.scope, str(shown.runs), since, shown.by, one_line(shown.hold.reason)])
    report([hold_json(shown) for shown in found], table(rows) if found else "Nothing is held.")
