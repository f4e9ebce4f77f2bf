"""Commands for prices and off-peak holidays."""

import click

from access.actors import Actor, command_line_actor
from agentops.cli.options import filled
from agentops.cli.output import json_option, paragraphs, report, table
from agentops.presenting.prices import prices_json
from runs.clock import now
from runs.money import price_editing
from runs.money.amounts import exact
from runs.money.price_editing import off_peak_words, stamp, words
from runs.money.prices import price_list


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def prices(context: click.Context) -> None:
    """Show or change prices, in US dollars for a million tokens. No change reprices a recorded request."""
    if context.invoked_subcommand:
        return
    actor, moment = command_line_actor(), now()
    listed = price_list(actor.workspace)
    rows = [["MODEL", "FROM (UTC)", "HIT", "MISS", "OUTPUT", "OFF-PEAK", "SOURCE", ""]]
    for entry, built_in, in_force in listed.rows(moment):
        figures = map(exact, (entry.peak.hit, entry.peak.miss, entry.peak.output))
        source = "built in" if built_in else "workspace"
        rows.append([entry.model, stamp(entry.since), *figures, off_peak_words(entry), source, "in force" * in_force])
    coming = ", ".join(str(day) for day in sorted(listed.holidays) if day >= moment.date())
    hours = f"It is {'peak' if listed.is_peak(moment) else 'off-peak'} now. Holidays to come: {coming or 'none'}."
    _tell(actor, paragraphs(table(rows), hours))


def _tell(actor: Actor, text: str) -> None:
    report(prices_json(actor.workspace), text)


@prices.command("set")
@click.argument("model")
@click.option("--hit", required=True, metavar="USD", help="Cached input, at peak.")
@click.option("--miss", required=True, metavar="USD", help="Fresh input, at peak.")
@click.option("--output", required=True, metavar="USD", help="Output, at peak.")
@click.option("--since", type=filled, metavar="MOMENT", help="Such as '2027-01-15 16:00', in UTC. By default, now.")
@click.option(
    "--off-peak",
    type=filled,
    metavar="half|same|HIT/MISS/OUTPUT",
    help="By default half for a model of the built-in table, and the same for another.",
)
@json_option
def set_(model: str, hit: str, miss: str, output: str, since: str | None, off_peak: str | None) -> None:
    """Add a price, or correct the one for that model and moment."""
    actor, parts = command_line_actor(), (off_peak or "").split("/")
    cheaper = (parts[0], parts[1], parts[2]) if len(parts) == 3 else off_peak or ""
    _tell(actor, f"Saved {words(price_editing.save_price(actor, model, since or '', (hit, miss, output), cheaper))}.")


@prices.command()
@click.argument("model")
@click.option("--since", type=filled, metavar="MOMENT", help="Which of its prices, if it has several.")
@json_option
def remove(model: str, since: str | None) -> None:
    """Remove one of the workspace's prices."""
    actor = command_line_actor()
    _tell(actor, f"Removed {words(price_editing.remove_price(actor, model, since or ''))}.")


@prices.command()
@click.argument("day")
@click.option("--remove", "removing", is_flag=True, help="Make it a usual day again.")
@json_option
def holiday(day: str, removing: bool) -> None:
    """Make a day in UTC, such as 2027-02-05, off-peak throughout."""
    actor = command_line_actor()
    changed = (price_editing.remove_holiday if removing else price_editing.add_holiday)(actor, day)
    _tell(actor, f"{changed} is {'no longer ' * removing}a holiday.")
