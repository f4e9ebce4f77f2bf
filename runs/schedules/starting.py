"""The tick that turns due times into runs.

A start is committed as `starting` before its run is made, and the run is made under a key. So a worker that dies in
between leaves work that any other finishes, and workers that race make the same run.
"""

import logging
from typing import NoReturn

from django.db import DatabaseError

from access.actors import Actor, actor_name, present_role
from access.errors import Denied, NotFound, Refusal
from access.models import Workspace
from access.transactions import write_transaction
from runs import actions
from runs.clock import now_ms
from runs.models import Run
from runs.operating.holds import hold_on
from runs.record.once import created_once
from runs.schedules import deciding
from runs.schedules.computed import computed_values
from runs.schedules.models import OPEN, Outcome, Schedule, ScheduledStart

log = logging.getLogger(__name__)
# Of due schedules in one tick, so that starts that are under way are not kept waiting.
BATCH = 50


def tick(now: int | None = None) -> None:
    now = now_ms() if now is None else now
    schedules = Schedule.objects.select_related("workspace")
    due = schedules.filter(next_ms__lte=now).order_by("next_ms")[:BATCH]
    unsettled = schedules.filter(pk__in=ScheduledStart.objects.filter(outcome__in=OPEN).values("schedule"))
    for schedule in dict.fromkeys([*due, *unsettled]):
        try:
            advance(schedule, now)
        except DatabaseError:
            raise
        except Exception:
            log.exception("Schedule %s failed and will be tried again.", schedule.name)


def advance(schedule: Schedule, now: int) -> None:
    # Looks before it locks, as a start may wait for days.
    if (schedule.next_ms is not None and schedule.next_ms <= now) or deciding.may_start(schedule):
        with deciding.locked(Schedule.objects.filter(pk=schedule.pk)) as fresh:
            if fresh:
                deciding.note_due_times(fresh, now)
                deciding.release(fresh)
    starting = ScheduledStart.objects.filter(schedule=schedule, outcome=Outcome.STARTING)
    for start in starting.select_related("schedule__workspace").order_by("pk"):
        if not hold_on(schedule.workspace, start.schedule.agent):
            _make_run(start)


def _make_run(start: ScheduledStart) -> None:
    schedule, entry = start.schedule, ScheduledStart.objects.filter(pk=start.pk)
    key = f"schedule {schedule.uid} {start.key}"
    try:
        actor = authority(schedule.workspace, start.asked_by or schedule.owner)
        inputs = inputs_at(schedule, start.due_ms)
        run = actions.start_run(
            actor,
            schedule.agent,
            schedule.goal,
            inputs,
            endpoint=schedule.endpoint,
            key=key,
            off_peak=schedule.off_peak,
        )
    except Refusal as refusal:
        # What refuses it now may have changed since a worker made the run and died.
        if (made := _made_under(schedule.workspace, key)) is None:
            with write_transaction():
                entry.filter(outcome=Outcome.STARTING).update(outcome=Outcome.FAILED, reason=str(refusal))
            return
        run = made
    with write_transaction():
        entry.update(outcome=Outcome.STARTED, run=run, reason=start.reason)


def _made_under(workspace: Workspace, key: str) -> Run | None:
    def absent(digest: str) -> NoReturn:
        raise NotFound

    try:
        return created_once(workspace, ["start", key], absent)
    except NotFound:
        return None


def inputs_at(schedule: Schedule, due_ms: int) -> dict[str, object]:
    return {**schedule.inputs, **computed_values(schedule.computed, schedule.zone, due_ms)}


def authority(workspace: Workspace, person: str) -> Actor:
    """The person or token with the role that they have now, if it still lets them start a run."""
    if (role := present_role(workspace, person)) and (actor := Actor(workspace, role, person)).is_operator:
        return actor
    name = actor_name(person)
    raise Denied(f"{name} is no longer an operator here. An operator who saves the schedule becomes its owner.")
