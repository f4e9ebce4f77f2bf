"""Taking a run back to an earlier point. It rewinds what the agent knows, and never what has happened."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from access.actors import Actor, actor_names
from access.errors import BadInput, Conflict
from access.models import Role
from compaction.messages import Part, Parts, joined, render
from evidence.writing import JSON
from runs.actions import wake
from runs.engine import relatives
from runs.engine.reopening import reopen, section
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import SUBTASK, Attempt, Run
from runs.operating import effects
from runs.operating.bearings import bearings_at, outdated_since
from runs.operating.notes import checked_note
from runs.operating.points import Point, find_point
from runs.operating.resting import Obstacle, has_moved_on, take_over, why_not_at_rest
from runs.record import events as e
from runs.record import ledger
from runs.record.casebook import Casebook, names
from runs.record.decisions import DECISIONS, DROPPABLE
from runs.record.journal import Journal
from runs.record.prompts import Prompt
from runs.record.reading import decoded, live, stored

MOST_LISTED = 200


@dataclass(frozen=True)
class Effect:
    # What `undo` takes.
    id: str
    attempt: Attempt
    undoing: effects.Undoing | None
    # Why there is none.
    why_not: str = ""


@dataclass(frozen=True)
class Decision:
    # Its event is what `drop` takes.
    event: e.Event
    # This run, or one of its subtasks.
    run_id: str
    words: str
    by: str
    droppable: bool


@dataclass(frozen=True)
class Preview:
    run: Run
    point: Point
    # The newest first, with payments and the like before commands.
    effects: list[Effect]
    more_effects: int
    decisions: list[Decision]
    more_decisions: int
    # Versions of the deliverable that people wrote, which would be left behind with the agent's.
    edited_versions: list[int]
    # They would be cancelled.
    subtasks: list[Run]
    # Why it cannot be done now, if it cannot.
    obstacle: Obstacle | None


def preview(actor: Actor, run_id: str, *, step: int | None = None, seq: int | None = None) -> Preview:
    session, point = _open(actor, run_id, step, seq)
    run, standing = session.run, effects.effects_since(session.run, point)
    listed = [*standing.exclude(effect="repeatable")[:MOST_LISTED], *standing.filter(effect="repeatable")[:MOST_LISTED]]
    session.texts.preload(attempt.arguments_ref for attempt in listed[:MOST_LISTED])
    since = [(run.uid, event) for event in _decisions_since(session, point)]
    for child in effects.subtasks_since(run, point)[:MOST_LISTED]:
        since += [(child.uid, event) for event in decoded(stored(child, e.ApprovalDecided, e.CallSettled))]
    people = actor_names({getattr(event.payload, "by", "") for _, event in since[:MOST_LISTED]})
    return Preview(
        run=run,
        point=point,
        effects=[_listed(session, attempt) for attempt in listed[:MOST_LISTED]],
        more_effects=max(standing.count() - MOST_LISTED, 0),
        decisions=[
            Decision(
                event,
                uid,
                f"in the subtask {uid}, " * (uid != run.uid) + render(session.task.words(event), session.texts),
                people.get(getattr(event.payload, "by", ""), ""),
                uid == run.uid and isinstance(event.payload, DROPPABLE),
            )
            for uid, event in since[:MOST_LISTED]
        ],
        more_decisions=max(len(since) - MOST_LISTED, 0),
        edited_versions=[
            version.number
            for version in Casebook(run, session.state, session.texts).versions
            if version.written.by and version.event.seq > point.seq
        ],
        subtasks=relatives.subtasks_of(run),
        obstacle=_obstacle(session, point) or why_not_at_rest(run, session.state),
    )


def roll_back(
    actor: Actor,
    run_id: str,
    *,
    step: int | None = None,
    seq: int | None = None,
    reason: str = "",
    undo: Collection[str] = (),
    drop: Collection[int] = (),
    resume: bool = False,
    seen: int | None = None,
) -> Run:
    """The run is left paused, once any undoing has run, unless it is to `resume`.

    `seen` is the run's last event when its preview was made; if there is a later one, nothing is done.
    """
    actor.require(Role.OPERATOR, "roll a run back")
    session, point = _open(actor, run_id, step, seq)
    journal, note = session.journal, session.journal.prepare(checked_note(reason))
    asked = [actor.id, point.seq, reason, sorted({*undo}), sorted({*drop}), resume, seen]
    request = session.run.workspace.digest(json.dumps(asked).encode()).hex()
    prompt = Prompt.load(session.run, session.texts, point.state.epoch, point.seq)
    with journal.commit() as state:
        if _was_sent_before(session, request, seen):
            return journal.run
        if has_moved_on(session.run, seen):
            raise Conflict("The run has moved on since you looked. Check the new preview, and send it again.")
        if obstacle := _obstacle(session, point):
            raise Conflict(obstacle.words)
        take_over(journal)
        standing = effects.effects_since(session.run, point)
        orders = _orders(session, list(standing.filter(result_ref__in=undo)), undo)
        since = _decisions_since(session, point)
        if unknown := {*drop} - {event.seq for event in since if isinstance(event.payload, DROPPABLE)}:
            raise BadInput(f"Event {min(unknown)} is not a decision since that point which can be dropped.")
        bearings = bearings_at(session, point, [event for event in since if event.seq in drop])
        back = journal.append(e.RolledBack(actor.id, len(note.content), point.seq, point.step, request, bearings), note)
        kept = [event for event in since if event.seq not in drop]
        notice = _notice(session, back, effects.tell_of(session, standing.exclude(result_ref__in=undo)), kept)
        if outdated := outdated_since(session, point):
            notice = (*notice, f"\n\nA definition has changed since, so redo {names(outdated)}.")
        reopen(session, "rollback", prompt, [call.call for call in point.state.open_calls], notice)
        for attempt, undoing in orders:
            arguments = journal.prepare(json.dumps(undoing.arguments), JSON, (attempt.arguments_ref,))
            call, deed = -state.ordered_calls - 1, ledger.deed_of(attempt)
            journal.append(e.UndoOrdered(call, undoing.tool, len(arguments.content), actor.id, deed), arguments)
        if resume:
            journal.append(e.RunResumed(actor.id))
    relatives.pass_word(journal.run)
    wake(journal.run)
    return journal.run


def _open(actor: Actor, run_id: str, step: int | None, seq: int | None) -> tuple[Session, Point]:
    run = find_run(actor, run_id)
    point = find_point(run, step=step, seq=seq)
    return Session(Journal(run), Conduct()), point


def _obstacle(session: Session, point: Point) -> Obstacle | None:
    state = session.state
    if state.status == "cancelled":
        return Obstacle("final", "The run is cancelled for good. Fork it instead.")
    if point.seq < state.accepted:
        return Obstacle("final", "The deliverable was accepted after that point, and is frozen. Fork the run instead.")
    if state.status == "completed" and session.run.relation == SUBTASK:
        return Obstacle("final", "The subtask's result has gone to its parent. Roll the parent back instead.")
    if point.seq == state.seq or (
        not point.state.open_calls and point.state.reply_seq == state.reply_seq and not _decisions_since(session, point)
    ):
        return Obstacle("nothing_since", "The run has done nothing since that point.")
    if any(call.undoes for call in state.open_calls):
        return Obstacle(
            "undoing", "An undoing that was ordered earlier has yet to end. Let it, or reject its approval."
        )
    # A subtask at work could have an effect that the preview has not shown.
    unknown = Attempt.objects.filter(outcome="started", run__in=effects.subtasks_since(session.run, point))
    for child in {*relatives.subtasks_of(session.run), *(attempt.run for attempt in unknown)}:
        if why := why_not_at_rest(child, Journal(child).state):
            return Obstacle(
                "active" if why.kind == "active" else "subtask",
                f"Its subtask {child.subtask} ({child.uid}) is in the way. {why}",
            )
    return None


def _was_sent_before(session: Session, request: str, seen: int | None) -> bool:
    """Without `seen`, the same request is a new one once the agent has taken a step."""
    for event in decoded(stored(session.run, e.RolledBack).order_by("-step", "-seq")[:1]):
        if isinstance(event.payload, e.RolledBack) and event.payload.request == request:
            return seen is not None or event.step == session.state.step
    return False


def _decisions_since(session: Session, point: Point) -> list[e.Event]:
    """Newest first."""
    since = live(session.run, session.state, *DECISIONS).filter(step__gte=point.step, seq__gt=point.seq)
    events = decoded(since.order_by("-step", "-seq"))
    return [
        event for event in events if getattr(event.payload, "by", "") and not isinstance(event.payload, e.RolledBack)
    ]


def _listed(session: Session, attempt: Attempt) -> Effect:
    way = effects.undoing_for(session, attempt)
    return Effect(effects.effect_id(attempt), attempt, *((None, way) if isinstance(way, str) else (way, "")))


def _orders(session: Session, chosen: list[Attempt], undo: Collection[str]) -> list[tuple[Attempt, effects.Undoing]]:
    """The latest effect is undone first."""
    if unknown := {*undo} - {effects.effect_id(attempt) for attempt in chosen}:
        raise BadInput(f"{min(unknown)!r:.40} is not an effect since that point which still stands.")
    orders = []
    for attempt in chosen:
        if isinstance(undoing := effects.undoing_for(session, attempt), str):
            raise BadInput(f"The {attempt.tool} call of step {attempt.step} cannot be undone here. {undoing}.")
        orders.append((attempt, undoing))
    return orders


def _notice(session: Session, back: e.Event, told_effects: list[Part], kept: Sequence[e.Event]) -> Parts:
    assert isinstance(back.payload, e.RolledBack)
    reason = (" Their reason: ", *session.task.wording.words(back.span(back.payload.size))) if back.payload.size else ()
    decisions = map(session.task.words, kept)
    return joined(
        [
            f"[Rolled back] An operator has taken the run back to step {back.payload.to_step}.",
            *reason,
            *told_effects,
            *section(
                session, "What people have said and decided since, which stands", decisions, len(kept), "decisions"
            ),
        ]
    )
