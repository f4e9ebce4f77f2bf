"""The command for the gateway's limits."""

import click

from access.actors import command_line_actor
from agentops.cli.options import filled
from agentops.cli.output import json_option, paragraphs, report, table
from agentops.presenting.gateway import gateway_json
from runs.describing import dollars
from runs.money import gateway_limits


@click.command()
@click.option("--daily-usd", type=filled, metavar="AMOUNT", help="The limit for a day in UTC, or `none`.")
@click.option("--run-usd", type=filled, metavar="AMOUNT", help="The limit for each run, or `none`.")
@json_option
def gateway(daily_usd: str | None, run_usd: str | None) -> None:
    actor = command_line_actor()
    if daily_usd or run_usd:
        present = ("" if limit is None else str(limit) for limit in gateway_limits.limits_of(actor.workspace))
        pairs = zip((daily_usd, run_usd), present, strict=True)
        gateway_limits.set_limits(actor, *("" if new == "none" else new or old for new, old in pairs))
    now = gateway_json(actor)
    daily, each = ("no limit" if limit is None else f"${limit:f}" for limit in (now["daily_usd"], now["run_usd"]))
    rows = [[str(day["day"]), f"{day['requests']:,}", dollars(day["cost_usd"])] for day in now["days"]]
    report(
        now, paragraphs(f"A day: {daily}. A run: {each}.", table([["DAY", "REQUESTS", "COST"], *rows]) if rows else "")
    )
