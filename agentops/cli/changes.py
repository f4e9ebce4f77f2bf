"""How commands take a reason for the audit log, and print its entries."""

import click

from agentops.cli.output import table
from runs.views.changes import Changes
from runs.views.excerpts import one_line

reason_option = click.option("--reason", default="", help="Kept in the audit log.")
required_reason_option = click.option("--reason", required=True, help="Kept in the audit log.")


def changes_json(changes: Changes) -> list[dict[str, object]]:
    return [
        {"at": change.at, "by": change.by, "action": change.action, "subject": change.subject, "reason": change.reason}
        for change in changes.shown
    ]


def changes_table(changes: Changes) -> str:
    rows = [
        [f"{change.at:%Y-%m-%d %H:%M}", change.by, f"{change.verb} {change.subject}", one_line(change.reason)]
        for change in changes.shown
    ]
    return table([["AT (UTC)", "BY", "CHANGE", "REASON"], *rows]) if rows else "Nothing has been changed yet."
