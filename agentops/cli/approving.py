"""Commands for the items of the inbox."""

import click

from access.actors import Actor, actor_for, command_line_actor
from access.errors import BadInput, Conflict, NotFound
from agentops.cli.options import EVENT, run_argument
from agentops.cli.output import json_option, note, report, table
from agentops.cli.reading import print_run
from agentops.presenting.inbox import item_json
from evidence.reading import Texts
from runs.clock import now_ms
from runs.finding import find_run
from runs.operating.notes import checked_note
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.review import approvals, items
from runs.review.inbox import described, open_items
from runs.views.approvals import KINDS, Entry, answer_text, entries
from runs.views.excerpts import one_line

_ECHO_MS = 120_000
request_argument = click.argument("request", metavar="[REQUEST]", type=EVENT, required=False)


@click.command()
@click.option("--kind", type=click.Choice(list(KINDS)))
@click.option("--for", "user", metavar="USER", help="Only those that this user may decide.")
@json_option
def inbox(kind: str | None, user: str | None) -> None:
    actor = command_line_actor()
    if user is not None:
        actor = _as_member(actor, user)
    found = list(entries(actor, kind or "", mine=user is not None))
    nothing = "No item matches." if kind or user else "Nothing waits for a person."
    report([item_json(entry) for entry in found], items_table(found) if found else nothing)


def _as_member(actor: Actor, name: str) -> Actor:
    for member in actor.workspace.memberships.filter(user__is_active=True).select_related("user"):
        if member.user.username == name:
            return actor_for(member.user, actor.workspace.slug)
    raise NotFound(f"Nobody in this workspace is {name!r:.80}.")


def items_table(found: list[Entry]) -> str:
    rows = [["RUN", "REQUEST", "KIND", "DUE (UTC)", "OWNERS", "WHAT"]]
    for entry in found:
        item = entry.request
        due = f"{item.due_at:%Y-%m-%d %H:%M}{' OVERDUE' * item.overdue}" if item.due_at else "-"
        options = item.question.options if item.question else []
        what = (f"Subtask {item.run.subtask}: " if item.run.subtask else "") + item.preview
        what += "".join(f" [{number}] {one_line(option, 80)}" for number, option in enumerate(options, 1))
        rows.append([item.run.uid, str(item.seq), entry.label, due, ", ".join(item.owners) or "operators", what])
    return table(rows)


def _chosen(actor: Actor, run_id: str, wanted: str, *kinds: str) -> int:
    """The run's only open item of those kinds; with none, of any."""
    rows = open_items(actor, find_run(actor, run_id))
    waiting = [row.seq for row in (rows.filter(kind__in=kinds) if kinds else rows)]
    if not waiting:
        raise Conflict(f"Run {run_id} has nothing that waits for {wanted}.")
    if len(waiting) > 1:
        raise BadInput(
            f"Name one of its requests: {', '.join(map(str, sorted(waiting)))}. `agentops inbox` shows them."
        )
    note(f"Request {waiting[0]}: {described(actor, list(rows.filter(seq=waiting[0])))[0].preview}")
    return waiting[0]


def refuse_an_echo(actor: Actor, run_id: str, request: int, kind: type[e.Payload], words: str, **same: object) -> None:
    """A command that names no request and is sent twice would answer a new one, which nobody has looked at."""
    run = find_run(actor, run_id)
    for event in decoded(stored(run, kind).filter(at_ms__gt=now_ms() - _ECHO_MS).order_by("-step", "-seq")[:1]):
        said = Texts(run.workspace)(event.evidence or "") == checked_note(words).encode()
        if said and all(getattr(event.payload, field) == value for field, value in {"by": actor.id, **same}.items()):
            raise Conflict(
                f"The same answer went to another request of run {run.uid} a moment ago. This one is {request}:"
                " `agentops inbox` shows it. To answer it, name that number."
            )


@click.command()
@run_argument
@request_argument
@click.option("--reason", default="", help="Kept in the record, and shown to the agent.")
@click.option("--arguments", metavar="JSON", help="Run the call with these in place of the agent's.")
@json_option
def approve(run_id: str, request: int | None, reason: str, arguments: str | None) -> None:
    """Approve a call. REQUEST, from `agentops inbox`, is needed when the run has more than one."""
    actor = command_line_actor()
    if not request:
        request = _chosen(actor, run_id, "approval", "approval")
        refuse_an_echo(actor, run_id, request, e.ApprovalDecided, reason, approved=True, edited=arguments is not None)
    print_run(actor, approvals.approve(actor, run_id, request, reason, arguments))


@click.command()
@run_argument
@request_argument
@click.option("--reason", required=True, help="Kept in the record, and shown to the agent.")
@json_option
def reject(run_id: str, request: int | None, reason: str) -> None:
    actor = command_line_actor()
    if not request:
        request = _chosen(actor, run_id, "approval", "approval")
        refuse_an_echo(actor, run_id, request, e.ApprovalDecided, reason, approved=False)
    print_run(actor, approvals.reject(actor, run_id, request, reason))


@click.command()
@run_argument
@request_argument
@click.option("--to", required=True, metavar="OWNER", help="A user's name, or group:NAME.")
@json_option
def reassign(run_id: str, request: int | None, to: str) -> None:
    actor = command_line_actor()
    print_run(actor, items.reassign(actor, run_id, request or _chosen(actor, run_id, "a person"), to))


@click.command()
@run_argument
@request_argument
@click.option("--text", help="The answer, or how the exception is resolved. The agent reads it.")
@click.option("--option", type=int, metavar="N", help="Answer with this one of the agent's options, counted from 1.")
@json_option
def answer(run_id: str, request: int | None, text: str | None, option: int | None) -> None:
    """Answer a question, or resolve an exception. REQUEST is needed when the run has more than one."""
    if text is None and option is None:
        raise click.UsageError("Give --text, --option or both.")
    actor = command_line_actor()
    chosen = request or _chosen(actor, run_id, "an answer", "question", "exception")
    words = answer_text(find_run(actor, run_id), chosen, option, text or "")
    if not request:
        refuse_an_echo(actor, run_id, chosen, e.Answered, words)
    print_run(actor, items.answer(actor, run_id, chosen, words))
