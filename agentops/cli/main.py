"""The `agentops` command."""

import os
import sys
from importlib import import_module
from typing import Any

import click
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from access.errors import Refusal
from agentops import startup
from agentops.cli.output import json_option, report_error

# Each command's module, function and one line of help. A module needs Django set up, so it is imported on use.
COMMANDS = {
    "serve": ("serving", "serve", "Start the web server, with a worker inside it."),
    "worker": ("serving", "worker", "Start a worker."),
    "scheduler": ("serving", "scheduler", "Do the upkeep for workers that leave it out."),
    "health": ("monitoring", "health", "Show workers, the queue and the upkeep; exit 1 if something is wrong."),
    "probe": ("probing", "probe", "Say whether a server, worker or scheduler is ready."),
    "init": ("authoring", "init", "Write a working agent to edit."),
    "tool": ("authoring", "tool", "Try one tool of an agent folder."),
    "deploy": ("releasing", "deploy", "Store an agent folder as a new version."),
    "versions": ("releasing", "list_", "List an agent's versions, and who changed the current one."),
    "promote": ("releasing", "promote", "Make a version the one that new runs use."),
    "revert": ("releasing", "revert", "Go back to the version that was current before."),
    "run": ("driving", "run", "Run an agent in the foreground."),
    "resume": ("resuming", "resume", "Resume a run in the foreground, or preview that."),
    "stopped": ("resuming", "stopped", "Count the stopped runs by cause."),
    "resume-all": ("resuming", "resume_all", "Resume the runs that stopped for one cause, at a pace."),
    "drill": ("checking", "drill", "Check that a run could resume from each of its checkpoints."),
    "checkpoints": ("rewinding", "checkpoints", "List a run's checkpoints."),
    "rollback": ("rewinding", "rollback", "Take a run back to a step or an event, or preview that."),
    "allow-again": ("rewinding", "allow_again", "Let a completed effect happen once more."),
    "fork": ("branching", "fork", "Start a new run from a point of another."),
    "revise": ("branching", "revise", "Give a run a new goal, as a new version that starts from a handoff."),
    "rerun": ("driving", "rerun", "Replace a subtask with a fresh one."),
    "inbox": ("approving", "inbox", "List what waits for a person, overdue items first."),
    "answer": ("approving", "answer", "Answer a question, or resolve an exception."),
    "approve": ("approving", "approve", "Approve a call, as it is or with other arguments."),
    "reject": ("approving", "reject", "Reject a call, with a reason."),
    "reassign": ("approving", "reassign", "Give an item of the inbox another owner."),
    "findings": ("reviewing", "findings", "List a run's findings, or show one."),
    "decide": ("reviewing", "decide", "Accept, reject or correct a finding."),
    "deliverable": ("reporting", "deliverable", "Print, compare, edit and export a run's deliverable."),
    "review": ("reporting", "review", "Send comments on a deliverable as one review."),
    "accept": ("reporting", "accept", "Accept and freeze a version of a deliverable."),
    "define": ("reviewing", "define", "Show an agent's metric definitions, or correct one."),
    "export-checkpoint": ("reviewing", "checkpoint", "Print a run's task state as JSON."),
    "settle": ("driving", "settle", "Say what became of a call in doubt."),
    "pause": ("driving", "pause", "Pause a run."),
    "off-peak": ("driving", "set_off_peak", "Have a run work off-peak only, or at any hour."),
    "cancel": ("driving", "cancel", "Cancel a run."),
    "hold": ("holding", "hold", "Hold a tool, an agent or the workspace."),
    "lift": ("holding", "lift", "Lift a hold; the runs that wait for it go on."),
    "holds": ("holding", "list_", "List the holds, or their history."),
    "schedule": ("scheduling", "schedule", "Create, list, change and run schedules."),
    "tell": ("curating", "tell", "Send a run's agent a message or a rule."),
    "rules": ("curating", "rules", "List a run's rules."),
    "retire": ("curating", "retire", "Retire one of a run's rules."),
    "pin": ("curating", "pin", "Keep a piece of evidence in a run's context."),
    "compact": ("curating", "compact", "Compact a run's context, or preview that."),
    "list": ("reading", "list_", "List runs, newest first."),
    "show": ("reading", "show", "Show one run."),
    "events": ("reading", "events", "List a run's events."),
    "search": ("searching", "search", "Search whole outputs, in one run or all."),
    "note": ("annotating", "note", "Write a note on an event, for people."),
    "evidence": ("reading", "evidence", "Print the original bytes of a reference."),
    "prompt": ("reading", "prompt", "Print the request that was answered at a step."),
    "trace": ("tracing", "trace", "Show where a piece of evidence came from, and what rests on it."),
    "origins": ("tracing", "origins", "Say where each argument of a call first appeared."),
    "effects": ("tracing", "effects", "Search or export what agents have changed, across runs."),
    "why": ("tracing", "why", "Say why a step did not act on a fact."),
    "eval": ("evaluating", "eval_", "Run a task set under several policies, or tune a budget."),
    "evaluations": ("evaluating", "evaluations", "List evaluations, or show one's report."),
    "costs": ("costs", "costs", "Say what runs have cost, by step, run, agent, model or day."),
    "compare": ("replaying", "compare", "Replay runs under several policies, budgets and prices."),
    "signals": ("costs", "signals", "Show signs of waste and trouble across runs, and what would save most."),
    "watch": ("watching", "watch", "Check an agent's cost weekly, and each new version before it is current."),
    "messages": ("importing", "messages", "Print a run as an OpenAI-style message list."),
    "import": ("importing", "import_", "Import transcripts as runs."),
    "verify": ("verifying", "verify", "Check hash chains and evidence, here or in an audit bundle."),
    "audit": ("auditing", "audit_", "Search or export the audit log."),
    "seal": ("auditing", "seal", "Sign the heads of all chains, to be held elsewhere."),
    "labels": ("safeguarding", "labels", "Show or change who reads which label, and what gets one."),
    "secrets": ("safeguarding", "secrets", "Show or change what is done with secrets on the way in."),
    "retention": ("retaining", "retention", "Show, change, preview and apply retention policies and legal holds."),
    "erase": ("erasing", "erase", "Erase a text everywhere, a run, or one piece of evidence."),
    "erasures": ("erasing", "erasures", "List erasures, or print a receipt."),
    "storage": ("retaining", "storage", "Show what the workspace and its runs hold."),
    "export": ("auditing", "export", "Write a run's audit bundle."),
    "backup": ("backing_up", "backup", "Copy an install, while it runs."),
    "restore": ("backing_up", "restore", "Restore a backup, with its unfinished runs paused."),
    "prices": ("prices", "prices", "Show or change prices and off-peak holidays."),
    "budget": ("budgets", "budget", "Show or set the workspace's budgets."),
    "move-from": ("moving", "move_from", "Copy an embedded install into PostgreSQL."),
    "keys": ("moving", "keys", "Print this install's secret keys, as settings."),
    "gateway": ("gateway", "gateway", "Show or set the gateway's spending limits."),
    "webhook": ("notifying", "webhook", "Add, list, test and delete webhooks."),
    "doctor": ("checking", "doctor", "Try the model's endpoint and say what is wrong."),
    "user": ("admin", "user", "Add a member or change their role, and print a sign-in link."),
    "members": ("people", "members", "List the workspace's members."),
    "remove-member": ("people", "remove_member", "Remove a member, with their tokens."),
    "invite": ("people", "invite", "Print a link by which one person joins."),
    "invitations": ("people", "list_invitations", "List the open invitations."),
    "revoke-invitation": ("people", "revoke_invitation", "Revoke an invitation."),
    "workspace": ("people", "workspace", "List, create and rename workspaces."),
    "token": ("tokens", "token", "Print a new API token."),
    "tokens": ("tokens", "list_", "List the workspace's API tokens."),
    "revoke-token": ("tokens", "revoke", "Revoke an API token."),
    "vocabulary": ("admin", "vocabulary", "Download tiktoken's vocabulary for closer token counts."),
}
# The audit log notes what labelled text any other command reads.
_SHOW_NO_EVIDENCE = ("serve", "worker", "scheduler", "verify", "backup", "restore", "probe", "move-from")
# These may have to work with no home.
_START_THEMSELVES = ("verify", "restore", "probe", "move-from")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function, summary = COMMANDS[cmd_name]
        if cmd_name not in _START_THEMSELVES:
            startup.start()
        command: click.Command = getattr(import_module(f"agentops.cli.{module}"), function)
        command.help = command.help or summary
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Refusal, ImproperlyConfigured) as error:
            report_error(str(error))
        except DatabaseError as error:
            report_error(f"The database failed: {error}")
        sys.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="agentops-console", message="AgentOps %(version)s")
@click.option("--workspace", metavar="ID", help="Act in this workspace, as AGENTOPS_WORKSPACE also says.")
@json_option
@click.pass_context
def main(context: click.Context, workspace: str | None) -> None:
    """Run, inspect, audit and resume long agent runs."""
    if workspace == "":
        raise click.BadParameter("it is empty.", param_hint="--workspace")
    if workspace:
        os.environ["AGENTOPS_WORKSPACE"] = workspace
    if (name := context.invoked_subcommand) not in _SHOW_NO_EVIDENCE:
        from access.actors import command_line_actor
        from evidence.clearance import reading_for

        context.with_resource(reading_for(command_line_actor(), f"agentops {name}"))
