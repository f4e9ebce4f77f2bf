"""The effects that a run has had, and what a person can do about one."""

import json
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, Q, QuerySet

from access.actors import Actor
from access.errors import BadInput, Conflict, Refusal
from access.models import Role
from compaction.messages import Part, render
from compaction.policy import Topic
from compaction.wire import Call, Function
from evidence.reading import Texts
from runs.agents.definition import RETRY_REASON, Definition
from runs.engine.reopening import section
from runs.engine.session import Session
from runs.finding import find_run
from runs.models import SUBTASK, VERSION, Attempt, Run
from runs.operating.notes import required_reason
from runs.operating.points import Point
from runs.record import events as e
from runs.record import ledger
from runs.record.journal import Journal
from runs.record.reading import event_at, of_lineage
from runs.record.state import FINAL
from runs.tools.arguments import parse_object
from runs.tools.gate import Allowed, gap_in

_MOST_TOLD = 100


@dataclass(frozen=True)
class Undoing:
    tool: str
    arguments: dict[str, Any]


def effects_since(run: Run, point: Point) -> QuerySet[Attempt]:
    """Those of the run and its subtasks that stand, newest first."""
    since = Q(run=run, seq__gt=point.seq) | Q(run__in=subtasks_since(run, point))
    return ledger.standing_effects().filter(since).order_by("-pk")


def subtasks_since(run: Run, point: Point) -> QuerySet[Run]:
    """With those that were under way at the point."""
    first = min([point.seq + 1, *(delegation.seq for delegation in point.state.delegations.values())])
    return Run.objects.filter(origin=run, relation=SUBTASK, origin_seq__gte=first).select_related("workspace")


def effect_id(attempt: Attempt) -> str:
    """The reference of its result."""
    return attempt.result_ref


def _is_only_stubbed(run: Run, attempt: Attempt) -> bool:
    """A stubbed run reverses nothing, so it must not free a real effect to be made again."""
    return bool(run.stub_ledger) and Run.objects.filter(uid=attempt.made_in, stub_ledger="").exists()


def undoing_for(session: Session, attempt: Attempt) -> Undoing | str:
    """How this run can reverse the effect, or else why it cannot."""
    run = session.run
    if (undoing := _undoing_of(session.definition, attempt, session.texts)) is None:
        return "No tool undoes it"
    if _is_only_stubbed(run, attempt):
        return f"This run's effects are stubbed, and that call was real. Undo it in {attempt.made_in}"
    # Its agent would go on believing in it.
    if (
        not attempt.ledger
        and Run.objects.filter(uid=attempt.made_in)
        .exclude(status="cancelled")
        .exclude(offspring__relation=VERSION)
        .exists()
    ):
        return f"It was made by {attempt.made_in}, which may go on. Undo it there"
    asked = session.gate.read(Call("", Function(undoing.tool, json.dumps(undoing.arguments))))
    _, earlier = (
        session.gate.earlier_attempt(asked, ledger.deed_of(attempt)) if isinstance(asked, Allowed) else (0, None)
    )
    if earlier and earlier.outcome == "ok":
        return f"Already reversed, by the {earlier.tool} call of step {earlier.step}"
    return undoing


def undone_elsewhere(run: Run) -> QuerySet[Attempt]:
    """Effects that a fork or a new version has inherited, and another run has reversed."""
    theirs = ledger.ITS_RELEASES.filter(undone=True)
    return Attempt.objects.filter(Exists(theirs.exclude(of_lineage(run))), run=run, ledger="")


def _undoing_of(definition: Definition, attempt: Attempt, texts: Texts) -> Undoing | None:
    tool = definition.tools.get(attempt.tool)
    if tool is None or (undo := definition.tools.get(tool.undo or "")) is None:
        return None
    try:
        given = tool.defaults | parse_object(render([ledger.arguments_of(attempt)], texts))
    except Refusal:
        # Its arguments have been erased.
        return None
    taken = undo.parameters.get("properties", {}).keys() - {RETRY_REASON}
    arguments = {name: value for name, value in given.items() if name in taken}
    return None if gap_in(arguments) else Undoing(undo.name, arguments)


def tell_of(session: Session, effects: QuerySet[Attempt], when: str = "since") -> list[Part]:
    """For the notice of a rollback, a fork or a new version."""
    titles: dict[Topic, str] = {
        "effects": f"These effects have happened {when}, and stand; do not repeat them",
        "commands": f"These commands and writes have happened {when}, and stand",
    }
    parts: list[Part] = []
    for topic, title in titles.items():
        some = (effects.filter if topic == "commands" else effects.exclude)(effect="repeatable")
        entries = [session.task.call_words(topic, attempt) for attempt in some[:_MOST_TOLD]]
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
    if _is_only_stubbed(journal.run, attempt):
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
