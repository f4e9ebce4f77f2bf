"""The command for budgets, and their warning while a command drives a run."""

import click

from access.actors import command_line_actor
from access.models import Workspace
from agentops.cli.options import filled
from agentops.cli.output import json_option, note, paragraphs, report, table
from agentops.presenting.budgets import budget_json
from runs.describing import counted, dollars
from runs.money import budget_editing
from runs.money.amounts import exact
from runs.money.budgets import standing
from runs.money.terms import terms_of


@click.command()
@click.option("--day-usd", type=filled, metavar="AMOUNT", help="The budget for a day in UTC, or `none`.")
@click.option("--month-usd", type=filled, metavar="AMOUNT", help="The budget for a month in UTC, or `none`.")
@click.option("--warn-percent", type=filled, metavar="N", help="How much of a budget brings the warning. At first, 80.")
@json_option
def budget(**options: str | None) -> None:
    """Show or set the workspace's budgets. At one, runs wait and the gateway refuses."""
    actor = command_line_actor()
    if given := {name: "" if text.lower() == "none" else text for name, text in options.items() if text}:
        budget_editing.set_budget(actor, **given)
    shown, rows = budget_json(actor.workspace), []
    for one in shown["standing"]:
        amounts = (dollars(one.spent_usd), exact(one.limit_usd), one.state, dollars(one.stand_in_usd))
        rows.append([one.period, *amounts, f"{one.unpriced_requests:,}", str(one.turns)])
    heads = ["PERIOD", "SPENT", "BUDGET", "STATE", "OF IT STAND-IN", "UNPRICED REQUESTS", "TURNS (UTC)"]
    waiting = f"Waiting for room: {counted(shown['waiting_runs'], 'run')}." if shown["waiting_runs"] else ""
    terms = budget_editing.words(terms_of(actor.workspace))
    report(shown, paragraphs(f"The workspace has {terms}.", table([heads, *rows]) if rows else "", waiting))


class Warnings:
    """Says once for each period that the workspace is near its budget."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._said = workspace, set[object]()

    def check(self, *, afresh: bool = False) -> None:
        if afresh or terms_of(self._workspace).has_budget:
            self._workspace = Workspace.objects.get(pk=self._workspace.pk)
        for one in standing(self._workspace):
            if one.state != "ok" and (one.period, one.starts) not in self._said:
                self._said.add((one.period, one.starts))
                note(f"Warning: {one.words}")
