"""Commands for requests for approval."""

import click

from access.actors import Actor, command_line_actor
from access.errors import BadInput, Conflict
from agentops.cli.driving import run_argument
from agentops.cli.output import json_option, report, table
from agentops.cli.reading import print_run
from runs.finding import find_run
from runs.record.reading import MAX_SEQ
from runs.review import approvals, items
from runs.review.inbox import described, open_items

request_argument = click.argument("request", metavar="[REQUEST]", type=click.IntRange(1, MAX_SEQ), required=False)


@click.command()
@json_option
def inbox() -> None:
    actor = command_line_actor()
    requests = described(actor, list(open_items(actor)))
    rows = [["RUN", "REQUEST", "DUE (UTC)", "OWNERS", "CALL"]]
    for request in requests:
        due = f"{request.due_at:%Y-%m-%d %H:%M}{' OVERDUE' * request.overdue}" if request.due_at else "-"
        rows.append([request.run.uid, str(request.seq), due, ", ".join(request.owners) or "operators", request.preview])
    listed = [
        {
            "run": request.run.uid,
            "request": request.seq,
            "tool": request.tool,
            "preview": request.preview,
            "evidence": request.text_ref,
            "reason": request.reason,
            "owners": request.owners,
            "due_at": request.due_at,
            "overdue": request.overdue,
        }
        for request in requests
    ]
    report(listed, table(rows) if requests else "Nothing waits for approval.")


def _chosen(actor: Actor, run_id: str, request: int | None) -> int:
    if request:
        return request
    waiting = [row.seq for row in open_items(actor, find_run(actor, run_id)).filter(kind="approval")]
    if not waiting:
        raise Conflict(f"Run {run_id} has nothing that waits for approval.")
    if len(waiting) > 1:
        raise BadInput(
            f"Name one of its requests: {', '.join(map(str, sorted(waiting)))}. `agentops inbox` shows them."
        )
    return waiting[0]


@click.command()
@run_argument
@request_argument
@click.option("--reason", default="", help="Kept in the record, and shown to the agent.")
@click.option("--arguments", metavar="JSON", help="Run the call with these in place of the agent's.")
@json_option
def approve(run_id: str, request: int | None, reason: str, arguments: str | None) -> None:
    """Approve a call. REQUEST, from `agentops inbox`, is needed when the run has more than one."""
    actor = command_line_actor()
    print_run(actor, approvals.approve(actor, run_id, _chosen(actor, run_id, request), reason, arguments))


@click.command()
@run_argument
@request_argument
@click.option("--reason", required=True, help="Kept in the record, and shown to the agent.")
@json_option
def reject(run_id: str, request: int | None, reason: str) -> None:
    actor = command_line_actor()
    print_run(actor, approvals.reject(actor, run_id, _chosen(actor, run_id, request), reason))


@click.command()
@run_argument
@request_argument
@click.option("--to", required=True, metavar="OWNER", help="A user's name, or group:NAME.")
@json_option
def reassign(run_id: str, request: int | None, to: str) -> None:
    actor = command_line_actor()
    print_run(actor, items.reassign(actor, run_id, _chosen(actor, run_id, request), to))
