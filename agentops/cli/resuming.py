"""Commands that resume runs, one or many."""

import sys
from dataclasses import astuple

import click

from access.actors import Actor, command_line_actor
from access.errors import BadInput, Conflict
from agentops.cli import foreground
from agentops.cli.briefing import print_briefing
from agentops.cli.guidance import LIMIT_FLAGS
from agentops.cli.options import detach_option, limit_options, move_options, quiet_option, reason_option, run_argument
from agentops.cli.output import json_option, note, paragraphs, report, table
from agentops.cli.reading import print_run
from agentops.presenting.runs import run_json
from runs import actions
from runs.actions import NewLimits
from runs.agents.wording import did_you_mean
from runs.clock import as_datetime
from runs.engine import holding, relatives
from runs.finding import find_run
from runs.models import Hold, Run
from runs.money import waiting
from runs.operating import bulk
from runs.operating.briefing import briefing
from runs.operating.moving import Move
from runs.record.reading import load_state
from runs.record.state import ACTIVE, FINAL, HELD, OFF_PEAK, SUBTASKS
from runs.situation import CAUSES

agent_option = click.option("--agent", default="", help="Only the runs of this agent.")


@click.command()
@run_argument
@click.option("--preview", is_flag=True, help="Only show what it would rebuild, and what has changed meanwhile.")
@limit_options
@move_options
@click.option("--note", "text", default="", help="The agent reads it before its next step.")
@reason_option
@detach_option
@quiet_option
@json_option
def resume(
    run_id: str, preview: bool, limits: NewLimits, move: Move, text: str, reason: str, detach: bool, quiet: bool
) -> None:
    """Drive a run on until it stops. Takes over at once from a dead process on this host, and watches a live one."""
    actor = command_line_actor()
    if preview:
        print_briefing(briefing(actor, run_id, limits, move))
        return
    before = find_run(actor, run_id)
    for change in briefing(actor, run_id, move=move).changes if move != Move() else ():
        if change.kind == "move":
            note(change.words)
    try:
        actions.resume(actor, run_id, limits, move=None if move == Move() else move, note=text, reason=reason)
    except Conflict as refusal:
        # To go on without the change that was asked for would be worse than not to go on.
        if not _has_already(find_run(actor, run_id), limits, move):
            raise
        if before.status not in (*FINAL, "waiting"):
            note(str(refusal))
        if text.strip():
            note(f"The note was not sent, as the run was {before.status}. `agentops tell` sends a message.")
    run = _swept(actor, run_id)
    if not detach:
        foreground.finish(actor, foreground.drive(actor, run, quiet))
    print_run(actor, run)
    sys.exit(0 if run.status in (*ACTIVE, "completed") or run.cause in (SUBTASKS, OFF_PEAK) else 1)


def _has_already(run: Run, limits: NewLimits, move: Move) -> bool:
    state = load_state(run)
    now = (state.budget_tokens, state.agent_version, state.model, state.endpoint, state.policy)
    asked = zip((limits.budget_tokens, *astuple(move)), now, strict=True)
    return actions.new_limits(state, limits) == state.limits and all(new in (None, old) for new, old in asked)


def _swept(actor: Actor, run_id: str) -> Run:
    """Does for the run and its subtasks what a server's sweeper would, as there may be no server."""
    relatives.pay_all()
    run = find_run(actor, run_id)
    family = [run, *relatives.subtasks_of(run)]
    for each in family:
        waiting.release(each)
    held = Run.objects.filter(pk__in=[each.pk for each in family], cause=HELD)
    while held.filter(status="waiting").exclude(held_by__in=Hold.objects.values("pk")).exists():
        holding.release_lifted()
    return find_run(actor, run_id)


@click.command()
@agent_option
@json_option
def stopped(agent: str) -> None:
    """Count the paused, halted and failed runs by cause, the largest group first."""
    groups = bulk.groups(command_line_actor(), agent)
    rows, listed = [["CAUSE", "STATUS", "RUNS", "SINCE (UTC)", "WHY"]], []
    for group in groups:
        since, flag = as_datetime(group.oldest_ms), LIMIT_FLAGS.get(group.limit_to_raise or "")
        why = group.headline + (f"; raise {flag}" if flag else "")
        rows.append([group.cause, group.status, f"{group.count:,}", f"{since:%Y-%m-%d %H:%M}", why])
        listed.append(
            {"cause": group.cause, "status": group.status, "runs": group.count, "since": since, "why": group.headline}
        )
    hint = "`agentops resume-all --cause CAUSE` resumes a group."
    report(listed, paragraphs(table(rows), hint) if groups else "No run is stopped.")


@click.command()
@click.option("--cause", required=True, help="From `agentops stopped`.")
@agent_option
@click.option("--per-minute", type=int, default=bulk.PER_MINUTE, show_default=True, help="How many start in a minute.")
@limit_options
@move_options
@reason_option
@detach_option
@quiet_option
@json_option
def resume_all(
    cause: str, agent: str, per_minute: int, limits: NewLimits, move: Move, reason: str, detach: bool, quiet: bool
) -> None:
    """Resume the runs that stopped for one cause, oldest first, and drive each in its turn.

    Exits with 0 only if all completed, or were queued by --detach.
    """
    actor = command_line_actor()
    found = bulk.stopped(actor, cause, agent)
    run_ids, total = list(found.values_list("uid", flat=True)[: bulk.MOST_AT_A_TIME]), found.count()
    if not run_ids and cause not in CAUSES:
        raise BadInput(f"There is no cause {cause!r:.80}.{did_you_mean(cause, CAUSES)} `agentops stopped` lists them.")
    outcomes = bulk.resume_many(
        actor, run_ids, per_minute, limits, move=None if move == Move() else move, reason=reason
    )
    if total > len(run_ids):
        note(f"These are the oldest {len(run_ids):,} of {total:,}. Send it again for the next.")
    for outcome in () if detach else outcomes:
        if not outcome.refusal and not foreground.pausing.is_set():
            foreground.drive(actor, find_run(actor, outcome.run_id), quiet)
    runs = [find_run(actor, outcome.run_id) for outcome in outcomes]
    rows, listed = [["RUN", "STATUS", "TURN (UTC)", "REFUSED"]], []
    for run, outcome in zip(runs, outcomes, strict=True):
        turn = None if outcome.refusal else as_datetime(outcome.not_before_ms)
        rows.append([run.uid, run.status, f"{turn:%H:%M:%S}" if turn else "-", outcome.refusal or ""])
        listed.append({**run_json(run), "turn_at": turn, "refusal": outcome.refusal})
    report(listed, table(rows) if runs else f"No run is stopped for the cause {cause}.")
    unfinished = not detach and any(run.status != "completed" for run in runs)
    sys.exit(1 if unfinished or any(outcome.refusal for outcome in outcomes) else 0)
