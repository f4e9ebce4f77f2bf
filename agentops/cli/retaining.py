"""Commands for retention policies, legal holds and the use of storage."""

from dataclasses import asdict

import click

from access.actors import Actor, command_line_actor
from agentops.cli.options import filled
from agentops.cli.output import json_option, paragraphs, report, section, table
from agentops.cli.safeguarding import LABEL
from agentops.presenting.safeguards import retention_json, retention_preview_json, storage_json
from runs.describing import counted
from runs.retention import legal_holds, policies, previewing, sweeping
from runs.retention import storage as measuring
from runs.retention.models import RetentionPolicy
from runs.safeguards import changing
from runs.views.excerpts import one_line

reason_option = click.option("--reason", required=True, help="Kept in the audit log.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def retention(context: click.Context) -> None:
    """Show the retention policies and legal holds; or change, preview and apply them."""
    if context.invoked_subcommand is None:
        _show(command_line_actor())


def _show(actor: Actor) -> None:
    found, holds = list(policies.policies_of(actor)), list(legal_holds.legal_holds(actor))
    days = changing.current(actor).review_days
    text = paragraphs(
        section("Policies", (f"{one.name}: keep {policies.covers(one)} {policies.period(one)}" for one in found))
        or "There is no policy, so everything is kept.",
        section("Legal holds", (f"{one.uid} on {legal_holds.scope_of(one)}: {one_line(one.reason)}" for one in holds)),
        f"An accepted deliverable and what it cites are kept for {counted(days, 'day')}.",
    )
    report(retention_json(actor), text)


@retention.command("policy")
@click.argument("name")
@click.option("--days", type=int, help="How long to keep it.")
@click.option("--for-ever", is_flag=True, help="Keep it, as an exception to a wider policy.")
@click.option("--agent", type=filled, metavar="NAME")
@click.option("--label", type=LABEL)
@click.option("--kind", type=click.Choice(list(policies.KINDS)))
@click.option("--preview", is_flag=True, help="Only show what would go with it.")
@json_option
def policy(name: str, days: int | None, for_ever: bool, preview: bool, **scope: str | None) -> None:
    """Add or replace a policy. The job first applies it in an hour."""
    if for_ever == (days is not None):
        raise click.UsageError("Give --days or --for-ever, and not both.")
    actor = command_line_actor()
    draft = policies.draft(actor, name, days, **{key: value or "" for key, value in scope.items()})
    if preview:
        _preview(actor, draft)
        return
    policies.save(actor, draft)
    _show(actor)


@retention.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Remove a policy."""
    policies.remove(actor := command_line_actor(), name)
    _show(actor)


@retention.command("preview")
@json_option
def preview_all() -> None:
    """Show what the policies would erase now, and why the rest stays."""
    _preview(command_line_actor(), None)


def _preview(actor: Actor, draft: RetentionPolicy | None) -> None:
    found = previewing.preview(actor, draft, most=None)
    parts = {"going": found.going, "staying": found.staying}
    lines = {
        part: [f"{one.words}: {counted(one.texts, 'text')}, {counted(one.size, 'byte')}" for one in tallies.values()]
        for part, tallies in parts.items()
    }
    going = section("Would go now", lines["going"]) or "Nothing would go now."
    report(retention_preview_json(found), paragraphs(going, section("Would stay", lines["staying"])))


@retention.command()
@json_option
def apply() -> None:
    """Erase now what the policies let go. A running server or worker does this daily."""
    erased = sweeping.apply_now(command_line_actor())
    report({"erased": erased}, f"Erased {counted(erased, 'text')}.")


@retention.command("review-days")
@click.argument("days", type=int)
@json_option
def review_days(days: int) -> None:
    """Set how long an accepted deliverable, and what it cites, outlasts every policy."""
    changing.set_review_days(actor := command_line_actor(), days)
    _show(actor)


@retention.command()
@click.option("--agent", type=filled, metavar="NAME", help="All runs of an agent.")
@click.option("--run", "run_id", type=filled, metavar="RUN", help="A run with its forks, versions and subtasks.")
@click.option("--workspace", is_flag=True, help="Everything.")
@reason_option
@json_option
def hold(agent: str | None, run_id: str | None, workspace: bool, reason: str) -> None:
    """Place a legal hold. Nothing that it covers can be erased."""
    if sum(map(bool, (agent, run_id, workspace))) != 1:
        raise click.UsageError("Give one of --agent, --run and --workspace.")
    placed = legal_holds.place(command_line_actor(), reason, agent=agent or "", run_id=run_id or "")
    report({"id": placed.uid}, f"The legal hold {placed.uid} covers {legal_holds.scope_of(placed)}.")


@retention.command()
@click.argument("hold_id", metavar="HOLD")
@reason_option
@json_option
def release(hold_id: str, reason: str) -> None:
    """Release a legal hold."""
    legal_holds.release(actor := command_line_actor(), hold_id, reason)
    _show(actor)


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def storage(run_id: str | None) -> None:
    """Show, in bytes, what the workspace and its largest runs hold; or one run."""
    actor = command_line_actor()
    if run_id:
        run, use = measuring.run_storage(actor, run_id)
        uses, value = {run.uid: use}, {"run": run.uid, **asdict(use)}
    else:
        found = measuring.storage(actor)
        uses = {"workspace": found.whole} | {run.uid: use for run, use in found.largest}
        value = storage_json(found)
    rows = [
        [name, *(f"{n:,}" for n in (u.recorded, u.stored, u.record, u.texts, u.erased))] for name, u in uses.items()
    ]
    report(value, table([["OF", "RECORDED", "COMPRESSED", "EVENTS", "TEXTS", "ERASED"], *rows]))
