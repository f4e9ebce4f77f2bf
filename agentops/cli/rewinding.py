"""Commands that take a run back, and that deal with the effects which it has had."""

import sys
from collections.abc import Callable
from contextlib import suppress

import click

from access.actors import Actor, command_line_actor
from access.errors import BadInput
from agentops.cli import foreground
from agentops.cli.options import (
    EVENT,
    detach_option,
    event_option,
    quiet_option,
    require_one_point,
    run_argument,
    step_option,
)
from agentops.cli.output import json_option, note, paragraphs, report, section, table
from agentops.cli.reading import print_run
from agentops.presenting.operating import rollback_json
from agentops.presenting.runs import run_json
from runs.describing import counted
from runs.finding import find_run
from runs.models import Attempt, Run
from runs.operating import effects, points
from runs.operating import rollback as rolling
from runs.record import events as e
from runs.record import ledger
from runs.record.reading import decoded, stored
from runs.record.state import ACTIVE
from runs.views.excerpts import Shelf, one_line

_REASONS = {"effect": "before an effect", "phase": "at a milestone", "interval": "at an interval"}
_MOST_CHECKPOINTS = 10_000


@click.command()
@run_argument
@click.option("--limit", type=click.IntRange(1, _MOST_CHECKPOINTS), default=100, show_default=True)
@json_option
def checkpoints(run_id: str, limit: int) -> None:
    """List a run's checkpoints, newest first. `rollback` and `fork` take their events."""
    run = find_run(command_line_actor(), run_id)
    found = list(points.checkpoints(run)[:limit])
    events = {event.seq: event for event in decoded(stored(run).filter(seq__in=[each.seq for each in found]))}
    pairs = [(events[each.seq], each.reason) for each in found]
    rows = [[str(at.seq), str(at.step), f"{at.at:%Y-%m-%d %H:%M:%S}", _REASONS.get(why, why)] for at, why in pairs]
    report(
        [{"event": at.seq, "step": at.step, "at": at.at, "reason": why} for at, why in pairs],
        table([["EVENT", "STEP", "AT (UTC)", "TAKEN"], *rows])
        if rows
        else "None yet. Any step or event is a point too.",
    )


@click.command()
@run_argument
@step_option
@event_option
@click.option("--preview", is_flag=True, help="Only list the effects and the decisions since that point.")
@click.option("--undo", multiple=True, metavar="ID", help="Reverse this effect, by its tool's `undo`.")
@click.option("--undo-all", is_flag=True, help="Reverse every effect since whose tool has an `undo`.")
@click.option("--drop", multiple=True, type=EVENT, metavar="EVENT", help="Forget this decision of a person.")
@click.option("--resume", is_flag=True, help="Go on from there, and do not stay paused.")
@click.option("--seen", type=EVENT, metavar="EVENT", help="Do nothing if the run has gone past this event.")
@click.option("--reason", default="", help="Kept in the record, and shown to the agent.")
@detach_option
@quiet_option
@json_option
def rollback(
    run_id: str,
    step: int | None,
    seq: int | None,
    preview: bool,
    undo: tuple[str, ...],
    undo_all: bool,
    drop: tuple[int, ...],
    resume: bool,
    seen: int | None,
    reason: str,
    detach: bool,
    quiet: bool,
) -> None:
    """Rewind what a run's agent knows. Effects stand unless undone, and people's decisions unless dropped.

    Exits with 1 if an effect that was to be undone still stands, or if it was to resume and did not complete.
    """
    require_one_point(step, seq)
    if undo and undo_all:
        raise click.UsageError("Give --undo or --undo-all, and not both.")
    actor = command_line_actor()
    if preview:
        _print_preview(rolling.preview(actor, run_id, step=step, seq=seq))
        return

    def roll_back(ids: list[str]) -> tuple[Run, list[str]]:
        return rolling.roll_back(
            actor, run_id, step=step, seq=seq, reason=reason, undo=ids, drop=drop, resume=resume, seen=seen
        ), ids

    if undo_all:
        run, ids = _undoing_all(rolling.preview(actor, run_id, step=step, seq=seq), seen, roll_back)
    else:
        run, ids = roll_back(list(dict.fromkeys(undo)))
    if not detach and run.status in ACTIVE:
        run = foreground.drive(actor, run, quiet)
    _finish(actor, run, ids, resume, detach)


def _undoing_all(
    found: rolling.Preview, seen: int | None, roll_back: Callable[[list[str]], tuple[Run, list[str]]]
) -> tuple[Run, list[str]]:
    if found.more_effects:
        raise BadInput(f"Over {rolling.MOST_LISTED} effects stand since that point. Name each to undo with --undo.")
    ids = [effect.id for effect in found.effects if effect.undoing]
    # When the command is sent again, "all" is what it was the first time, some of which no longer stands.
    if earlier := _ordered_by_the_same(found, seen):
        with suppress(BadInput):
            return roll_back(earlier if seen else list(dict.fromkeys([*earlier, *ids])))
    if (left := len(found.effects) - len(ids)) and not found.obstacle:
        note(f"{counted(left, 'other effect')} since that point cannot be undone here. --preview lists them.")
    return roll_back(ids)


def _ordered_by_the_same(found: rolling.Preview, seen: int | None) -> list[str]:
    """The effects that the latest rollback was to undo, if this may be that one again."""
    run = found.run
    for back in decoded(stored(run, e.RolledBack).order_by("-seq")[:1]):
        is_recent = back.seq == seen + 1 if seen else back.step == run.steps
        if is_recent and isinstance(back.payload, e.RolledBack) and back.payload.to == found.point.seq:
            orders = [event.payload for event in decoded(stored(run, e.UndoOrdered).filter(seq__gt=back.seq))]
            return [_effect_id(order.deed) for order in orders if isinstance(order, e.UndoOrdered)]
    return []


def _effect_id(deed: e.Deed) -> str:
    return effects.effect_id(Attempt.objects.get(run__uid=deed.run, made_in=deed.run, step=deed.step, call=deed.call))


def _finish(actor: Actor, run: Run, ids: list[str], resume: bool, detach: bool) -> None:
    effects_of_family = ledger.standing_effects().filter(run__family=run.family, result_ref__in=ids)
    standing = set(effects_of_family.values_list("result_ref", flat=True))
    print_run(actor, run, undoings=[{"id": each, "undone": each not in standing} for each in ids])
    if detach:
        return
    if standing:
        note(f"Not undone: {', '.join(sorted(standing))}. `agentops events {run.uid}` shows what came of each.")
    sys.exit(1 if standing or (resume and run.status != "completed") else 0)


def _print_preview(found: rolling.Preview) -> None:
    run, point = found.run, found.point
    shelf = Shelf(run.workspace, [effect.attempt.arguments_ref for effect in found.effects])
    effect_rows = [["ID", "STEP", "UNDONE BY", "CALL"]]
    for effect in found.effects:
        it = effect.attempt
        where = str(it.step) + (f" of {it.made_in}" if it.made_in != run.uid else "")
        call = f"{it.tool} {shelf.line(it.arguments_ref, 120)}"
        effect_rows.append([effect.id, where, effect.undoing.tool if effect.undoing else effect.why_not, call])
    decision_rows = [["EVENT", "BY", "DROPPABLE", "DECISION"]]
    for each in found.decisions:
        decision_rows.append([str(each.event.seq), each.by, "yes" if each.droppable else "no", one_line(each.words)])
    command = f"agentops rollback {run.uid} --event {point.seq} --seen {run.head_seq}"
    text = paragraphs(
        f"Back to step {point.step}, event {point.seq}; the run is at step {run.steps}, event {run.head_seq}.",
        section("Effects since, which stand unless you --undo them", _listed(effect_rows, found.more_effects)),
        section("Decisions since, which stand unless you --drop them", _listed(decision_rows, found.more_decisions)),
        section(
            "People's edits of the deliverable that would be left behind",
            (f"version {n}" for n in found.edited_versions),
        ),
        section("Subtasks that would be cancelled", (f"{child.uid} ({child.subtask})" for child in found.subtasks)),
        f"It cannot be done now. {found.obstacle}" if found.obstacle else f"Nothing was changed. To do it: {command}",
    )
    report(rollback_json(found), text)


def _listed(rows: list[list[str]], more: int) -> list[str]:
    return [table(rows), f"and {more:,} more" if more else ""] if rows[1:] else ["None."]


@click.command()
@run_argument
@click.argument("seq", metavar="EVENT", type=EVENT)
@click.option("--reason", required=True, help="Kept in the record, and shown to the agent.")
@json_option
def allow_again(run_id: str, seq: int, reason: str) -> None:
    """Let a completed `once` or `idempotent` call happen once more. EVENT is its result, from `agentops events`."""
    run = effects.allow_again(command_line_actor(), run_id, seq, reason)
    report(run_json(run), "The call is allowed once more. It runs when the agent asks for it again.")
