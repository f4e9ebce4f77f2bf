"""Commands for labels and secrets."""

import click

from access.actors import Actor, command_line_actor
from access.labels import LABEL_NAMES
from access.safeguards import LabelRule, SecretRule
from access.secrets.detectors import DETECTORS
from access.secrets.screening import rules_of
from agentops.cli.options import filled, run_argument
from agentops.cli.output import json_option, paragraphs, report, section, table
from agentops.presenting.safeguards import labels_json, secrets_json
from runs.describing import counted
from runs.safeguards import changing, previewing, relabelling

LABEL = click.Choice(LABEL_NAMES, case_sensitive=False)
preview_option = click.option("--preview", is_flag=True, help="Only show what it would match in stored evidence.")
reason_option = click.option("--reason", required=True, help="Kept in the run's record.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def labels(context: click.Context) -> None:
    """Show who reads which label, and the rules that give labels; or change them."""
    if context.invoked_subcommand is None:
        _show_labels(command_line_actor())


def _show_labels(actor: Actor) -> None:
    now = labels_json(actor)
    rows = [[rule[key] or "-" for key in ("name", "label", "agent", "tool", "pattern")] for rule in now["rules"]]
    text = paragraphs(
        section("Read up to", (f"{who}: {label}" for who, label in [*now["read"].items(), *now["agents"].items()])),
        table([["RULE", "LABEL", "AGENT", "TOOL", "PATTERN"], *rows]) if rows else "There are no rules.",
        "Every approval needs a second person." * now["second_person"],
    )
    report(now, text)


@labels.command("read")
@click.option("--reviewers", type=LABEL)
@click.option("--operators", type=LABEL)
@click.option("--agents", type=LABEL)
@json_option
def set_clearances(**given: str | None) -> None:
    """Set the highest label that a role, or agents in general, may read."""
    changing.set_clearances(actor := command_line_actor(), **given)
    _show_labels(actor)


@labels.command("agent")
@click.argument("agent")
@click.argument("label", type=click.Choice([*LABEL_NAMES, "default"], case_sensitive=False))
@json_option
def set_agent(agent: str, label: str) -> None:
    """Set the highest label that one agent may read."""
    changing.set_agent_clearance(actor := command_line_actor(), agent, None if label == "default" else label)
    _show_labels(actor)


@labels.command("rule")
@click.argument("name")
@click.option("--label", type=LABEL, required=True)
@click.option("--agent", type=filled, metavar="NAME", help="Only in runs of this agent.")
@click.option("--tool", type=filled, metavar="NAME", help="Only what this tool returns.")
@click.option("--pattern", type=filled, metavar="RE2", help="Only text that matches.")
@preview_option
@json_option
def label_rule(name: str, label: str, preview: bool, **scope: str | None) -> None:
    """Add or replace a rule that labels text as it comes in."""
    actor = command_line_actor()
    rule = changing.label_rule(actor, name, label, **{key: value or "" for key, value in scope.items()})
    if preview:
        _preview(actor, rule)
        return
    changing.save_label_rule(actor, rule)
    _show_labels(actor)


@labels.command("remove")
@click.argument("name")
@json_option
def remove_label_rule(name: str) -> None:
    """Remove a rule. What it has labelled keeps its label."""
    changing.remove_label_rule(actor := command_line_actor(), name)
    _show_labels(actor)


@labels.command("second-person")
@click.argument("switch", type=click.Choice(["on", "off"]))
@json_option
def second_person(switch: str) -> None:
    """Have every approval need a second person, or leave that to each agent."""
    changing.set_second_person(actor := command_line_actor(), switch == "on")
    _show_labels(actor)


@labels.command("raise")
@run_argument
@click.argument("label", type=LABEL)
@reason_option
@json_option
def raise_run(run_id: str, label: str, reason: str) -> None:
    """Raise the label of all that a run and its family have recorded."""
    run = relabelling.raise_run(command_line_actor(), run_id, label, reason)
    report(
        {"run": run.uid, "label": label},
        f"{run.uid} and its family are now {label}. Other runs keep what they have already recalled of it,"
        " such as last period's report; raise those too.",
    )


@labels.command("lower")
@run_argument
@click.argument("label", type=LABEL)
@reason_option
@json_option
def lower_deliverable(run_id: str, label: str, reason: str) -> None:
    """Lower the label of a run's accepted deliverable. Its sources keep theirs."""
    run = relabelling.lower_deliverable(command_line_actor(), run_id, label, reason)
    report({"run": run.uid, "label": label}, f"The deliverable of {run.uid} is now {label}.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def secrets(context: click.Context) -> None:
    """Show what is done with secrets on the way in, or change it."""
    if context.invoked_subcommand is None:
        _show_secrets(command_line_actor())


def _show_secrets(actor: Actor) -> None:
    now = changing.current(actor)
    rules = rules_of(now)
    rows = [
        [rule.name, rule.action, DETECTORS[rule.name][0] if rule.name in DETECTORS else rule.pattern] for rule in rules
    ]
    exempt = section("Exempt", (f"{one.field} of {one.tool}" for one in now.exemptions))
    report(secrets_json(actor), paragraphs(table([["RULE", "ACTION", "FINDS"], *rows]), exempt))


@secrets.command("rule")
@click.argument("name")
@click.option("--pattern", type=filled, metavar="RE2", help="Leave it out to change only the action.")
@click.option("--action", type=click.Choice(["redact", "hide", "allow"]), default="redact", show_default=True)
@preview_option
@json_option
def secret_rule(name: str, pattern: str | None, action: str, preview: bool) -> None:
    """Add a pattern, or change what is done with a rule's or a detector's matches."""
    actor = command_line_actor()
    rule = changing.secret_rule(actor, name, action, pattern or "")
    if preview:
        _preview(actor, rule)
        return
    changing.save_secret_rule(actor, rule)
    _show_secrets(actor)


@secrets.command("remove")
@click.argument("name")
@json_option
def remove_secret_rule(name: str) -> None:
    """Remove one of the workspace's own patterns."""
    changing.remove_secret_rule(actor := command_line_actor(), name)
    _show_secrets(actor)


@secrets.command("exempt")
@click.argument("tool")
@click.argument("field")
@click.option("--remove", is_flag=True, help="Screen it again.")
@json_option
def exempt(tool: str, field: str, remove: bool) -> None:
    """Leave a JSON field of a tool's results and arguments as it is."""
    changing.set_exemption(actor := command_line_actor(), tool, field, not remove)
    _show_secrets(actor)


def _preview(actor: Actor, rule: SecretRule | LabelRule) -> None:
    found = previewing.preview(actor, rule)
    among = "the newest " * found.partial + counted(found.texts, "stored text")
    samples = (f"{one.run} {one.ref}  {one.before} «{one.match}» {one.after}" for one in found.samples)
    heading = f"{rule.name} would match {found.matching:,} of {among}. Nothing has changed."
    report(found, paragraphs(heading, section("For example", samples)))
