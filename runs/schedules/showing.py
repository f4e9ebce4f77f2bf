"""Schedules as pages and commands show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from django.db.models import OuterRef, Subquery

from access.actors import Actor, actor_names
from access.errors import Refusal
from runs.clock import now_ms
from runs.operating.holds import holds
from runs.schedules.computed import computed_values
from runs.schedules.deciding import GRACE_MS, in_the_way
from runs.schedules.managing import schedules
from runs.schedules.models import Outcome, Overlap, Schedule, ScheduledStart
from runs.schedules.plans import Plan, checked_plan, plan_of
from runs.schedules.starting import authority
from runs.schedules.times import due_times, in_words, local

UPCOMING = 5
HISTORY_PAGE = 50


@dataclass(frozen=True)
class Summary:
    schedule: Schedule
    # active, paused, held, or overdue when no worker has looked at it.
    status: str
    words: str
    next_at: datetime | None
    last: ScheduledStart | None


@dataclass(frozen=True)
class Entry:
    start: ScheduledStart
    due_at: datetime
    last_due_at: datetime
    why: str


def summaries(actor: Actor, **wanted: str) -> list[Summary]:
    latest = ScheduledStart.objects.filter(schedule=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    found = list(schedules(actor).filter(**wanted).defer("goal", "inputs").annotate(latest=Subquery(latest)))
    if not found:
        return []
    lasts = ScheduledStart.objects.select_related("run").in_bulk([each.latest for each in found if each.latest])
    held = set(holds(actor).filter(tool="").values_list("agent", flat=True))
    return [
        Summary(
            schedule,
            _status(schedule, held),
            in_words(schedule.cron),
            local(schedule.next_ms, schedule.zone) if schedule.next_ms else None,
            lasts.get(schedule.latest),
        )
        for schedule in found
    ]


def _status(schedule: Schedule, held: set[str]) -> str:
    if schedule.paused:
        return "paused"
    if held & {"", schedule.agent}:
        return "held"
    return "overdue" if schedule.next_ms and schedule.next_ms < now_ms() - GRACE_MS else "active"


def upcoming(plan: Plan) -> list[tuple[datetime, dict[str, str]]]:
    """The next times, each with its computed inputs."""
    times = islice(due_times(plan.cron, plan.zone, now_ms()), UPCOMING)
    return [(local(due, plan.zone), computed_values(plan.computed, plan.zone, due)) for due in times]


def trouble(schedule: Schedule) -> str:
    """What would refuse its next start, or ""."""
    try:
        authority(schedule.workspace, schedule.owner)
        checked_plan(schedule.workspace, plan_of(schedule))
    except Refusal as refusal:
        return str(refusal)
    return ""


def warnings_for(actor: Actor, agent: str) -> list[str]:
    """For after a change of version, whose inputs may differ."""
    troubles = {schedule.name: trouble(schedule) for schedule in schedules(actor).filter(agent=agent)}
    return [f"Schedule {name} cannot start: {why}" for name, why in troubles.items() if why]


def history(schedule: Schedule, before: int | None = None, size: int = HISTORY_PAGE) -> list[Entry]:
    starts = schedule.starts.select_related("run").order_by("-pk")
    return entries(schedule, (starts if before is None else starts.filter(pk__lt=before))[:size])


def entries(schedule: Schedule, starts: Iterable[ScheduledStart]) -> list[Entry]:
    starts = list(starts)
    names = actor_names(start.asked_by for start in starts)
    blocked = schedule.overlap != Overlap.ALLOW and in_the_way(schedule)
    shown = []
    for start in starts:
        sentences = [
            start.asked_by and f"Asked for by {names.get(start.asked_by, start.asked_by)}.",
            start.reason,
            start.late and start.outcome == Outcome.STARTED and "Made up.",
            blocked and start.outcome == Outcome.WAITING and "It waits for the run before it to end.",
        ]
        times = local(start.due_ms, schedule.zone), local(start.last_due_ms, schedule.zone)
        shown.append(Entry(start, *times, " ".join(sentence for sentence in sentences if sentence)))
    return shown
