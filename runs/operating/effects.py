"""The effects that a run has had, and what a person can do about one."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from access.actors import Actor
from access.errors import BadInput, Conflict, Refusal
from access.models import Role
from compaction.messages import Part, render
from evidence.reading import Texts
from runs.agents.definition import RETRY_REASON, Definition
from runs.engine.reopening import section
from runs.engine.session import Session
from runs.finding import find_run
from runs.models import SUBTASK, Attempt, Run
from runs.operating.notes import required_reason
from runs.operating.points import Point
from runs.record import events as e
from runs.record import ledger
from runs.record.journal import Journal
from runs.record.reading import event_at
from runs.record.state import FINAL
from runs.tools.arguments import parse_object

_MOST_TOLD = 100


@dataclass(frozen=True)
class Undoing:
    tool: str
    arguments: dict[str, Any]


def effects_since(run: Run, point: Point) -> QuerySet[Attempt]:
    """Those of the run and its subtasks that stand, newest first."""
    delegated_since = min([point.seq + 1, *(delegation.seq for delegation in point.state.delegations.values())])
    subtasks = Run.objects.filter(origin=run, relation=SUBTASK, origin_seq__gte=delegated_since)
    return ledger.standing_effects().filter(Q(run=run, seq__gt=point.seq) | Q(run__in=subtasks)).order_by("-pk")


def effect_id(attempt: Attempt) -> str:
    """The reference of its result."""
    return attempt.result_ref


def is_out_of_reach(run: Run, attempt: Attempt) -> bool:
    """A stubbed run reverses nothing, so it must not free a real effect to be made again."""
    return bool(run.stub_ledger) and Run.objects.filter(uid=attempt.made_in, stub_ledger="").exists()


def undoing_of(definition: Definition, attempt: Attempt, texts: Texts) -> Undoing | None:
    tool = definition.tools.get(attempt.tool)
    if tool is None or (undo := definition.tools.get(tool.undo or "")) is None:
        return None
    try:
        given = tool.defaults | parse_object(render([ledger.arguments_of(attempt)], texts))
    except Refusal:
        # Its arguments have been erased.
        return None
    taken = undo.parameters.get("properties", {}).keys() - {RETRY_REASON}
    return Undoing(undo.name, {name: value for name, value in given.items() if name in taken})


def tell_of(session: Session, effects: QuerySet[Attempt]) -> list[Part]:
    """For the notice of a rollback or a fork."""
    parts: list[Part] = []
    for topic, title, some in (
        (
            "effects",
            "These effects have happened since, and stand; do not repeat them",
            effects.exclude(effect="repeatable"),
        ),
        ("commands", "These commands and writes have happened since, and stand", effects.filter(effect="repeatable")),
    ):
        entries = (
            session.task.call_words("effects" if topic == "effects" else "commands", a) for a in some[:_MOST_TOLD]
        )
        parts += section(session, title, entries, some.count(), topic)
    return parts


def allow_again(actor: Actor, run_id: str, seq: int, reason: str) -> Run:
    """Lets a completed call happen once more. `seq` is its result, or a later one that the ledger gave in its place."""
    actor.require(Role.OPERATOR, "allow a call again")
    journal = Journal(find_run(actor, run_id))
    note = journal.prepare(required_reason(reason))
    attempt = completed_effect(journal.run, event_at(journal.run, seq))
    if attempt is None:
        raise BadInput(f"Event {seq} is not the result of a call that the ledger keeps from being repeated.")
    if is_out_of_reach(journal.run, attempt):
        raise Conflict(f"This run's effects are stubbed, and that call was real. Allow it in {attempt.made_in}.")
    with journal.commit() as state:
        if state.status in FINAL and state.status != "completed":
            raise Conflict(f"The run is {state.status}, so its agent will make no further call.")
        if not ledger.is_released(attempt):
            journal.append(e.RepeatAllowed(actor.id, len(note.content), ledger.deed_of(attempt)), note)
    return journal.run


def completed_effect(run: Run, event: e.Event) -> Attempt | None:
    if not isinstance(result := event.payload, e.ToolResult):
        return None
    done = Attempt.objects.filter(outcome="ok", effect__in=ledger.CONSEQUENTIAL, call__gte=0)
    if result.earlier_run:
        return done.filter(run__uid=result.earlier_run, made_in=result.earlier_run, seq=result.earlier or 0).first()
    return done.filter(run=run, seq=result.earlier or event.seq).first()
