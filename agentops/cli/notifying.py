"""Commands for webhooks."""

import click

from access.actors import command_line_actor
from agentops.cli.options import filled
from agentops.cli.output import json_option, report, table
from agentops.presenting.webhooks import delivery_json, webhook_json
from runs.notifying import webhooks
from runs.notifying.outbox import TOPICS

webhook_argument = click.argument("uid", metavar="WEBHOOK")


@click.group()
@json_option
def webhook() -> None:
    """Manage webhooks. A server or a worker sends them."""


@webhook.command("list")
@json_option
def list_() -> None:
    """List them."""
    found = list(webhooks.webhooks(command_line_actor()))
    rows = [[it.uid + " (paused)" * it.paused, it.agent or "-", ",".join(it.topics), it.url] for it in found]
    report(
        [*map(webhook_json, found)], table([["WEBHOOK", "AGENT", "TOPICS", "URL"], *rows]) if rows else "There is none."
    )


@webhook.command()
@click.argument("url")
@click.option("--topic", "topics", multiple=True, type=click.Choice(TOPICS), help="By default, all.")
@click.option("--agent", type=filled, metavar="NAME", help="Only the runs of this agent.")
@json_option
def add(url: str, topics: tuple[str, ...], agent: str | None) -> None:
    """Add one, and print its signing secret, once."""
    made = webhooks.create(command_line_actor(), url, topics or TOPICS, agent or "")
    report({**webhook_json(made), "secret": made.secret}, f"{made.uid} signs with {made.secret}")


@webhook.command()
@webhook_argument
@json_option
def delete(uid: str) -> None:
    """Delete one, with its log."""
    webhooks.delete(command_line_actor(), uid)
    report({"id": uid, "deleted": True}, f"{uid} is deleted.")


@webhook.command()
@webhook_argument
@click.option("--resume", is_flag=True, help="Switch it on again.")
@json_option
def pause(uid: str, resume: bool) -> None:
    """Pause one."""
    changed = webhooks.set_paused(command_line_actor(), uid, not resume)
    report(webhook_json(changed), f"{uid} is {'on' if resume else 'paused'}.")


@webhook.command()
@webhook_argument
@click.argument("delivery", required=False)
@json_option
def send(uid: str, delivery: str | None) -> None:
    """Queue a test, or one of its deliveries again."""
    actor = command_line_actor()
    queued = webhooks.send_again(actor, uid, delivery) if delivery else webhooks.send_test(actor, uid)
    report(delivery_json(queued), f"{queued.uid} is queued.")


@webhook.command()
@webhook_argument
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@json_option
def log(uid: str, limit: int) -> None:
    """List its latest deliveries."""
    found = [delivery_json(one) for one in webhooks.deliveries(command_line_actor(), uid)[:limit]]
    rows = [
        [it["id"], f"{it['at']:%Y-%m-%d %H:%M}", it["topic"], it["run"] or "-", it["state"], ends]
        for it in found
        for ends in ["; ".join(str(one["status"] or one["fault"]) for one in it["tries"])]
    ]
    report(found, table([["DELIVERY", "AT (UTC)", "TOPIC", "RUN", "STATE", "TRIES"], *rows]) if rows else "None yet.")
