"""What people do to schedules. Each is audited, and sending it again changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import Conflict, NotFound
from access.ids import new_id
from access.models import AuditEntry, Role
from access.transactions import write_transaction
from runs.agents.wording import did_you_mean, shown
from runs.clock import now_ms
from runs.operating.holds import hold_on, scope
from runs.schedules import deciding
from runs.schedules.models import Outcome, Overlap, Schedule, ScheduledStart
from runs.schedules.plans import NAME, Plan, checked_name, checked_plan, plan_of
from runs.schedules.starting import advance
from runs.schedules.times import next_time, read_time

# They are listed on one page.
MAX_SCHEDULES = 500
# Without a key, the same Run now within this time is taken for a repeat.
REPEAT_MS = 60_000


def schedules(actor: Actor) -> QuerySet[Schedule]:
    return Schedule.objects.filter(workspace=actor.workspace).select_related("workspace").order_by("name")


def find_schedule(actor: Actor, name: str) -> Schedule:
    if schedule := _named(actor, name).first():
        return schedule
    raise _absent(actor, name)


def changes(actor: Actor, name: str = "") -> QuerySet[AuditEntry]:
    entries = audit.entries(actor, "schedule")
    return entries.filter(subject__regex=f"^{checked_name(name)}(:|$)") if name else entries


def create(actor: Actor, name: str, plan: Plan, reason: str = "") -> Schedule:
    actor.require(Role.OPERATOR, "create a schedule")
    name, plan = checked_name(name), checked_plan(actor.workspace, plan)
    first = {"uid": new_id("sch"), "owner": actor.id, "next_ms": next_time(plan.cron, plan.zone, now_ms())}
    with write_transaction():
        schedule, created = Schedule.objects.get_or_create(
            workspace=actor.workspace, name=name, defaults=asdict(plan) | first
        )
        if created:
            if schedules(actor).count() > MAX_SCHEDULES:
                raise Conflict(f"A workspace may have {MAX_SCHEDULES} schedules. Delete one first.")
            audit.record(actor, "schedule.created", name, reason)
        elif plan_of(schedule) != plan:
            raise Conflict(f"There is already a schedule {name}. Edit it, or choose another name.")
    return schedule


def edit(actor: Actor, name: str, plan: Plan, reason: str = "", *, revision: int | None = None) -> Schedule:
    """The actor becomes the owner, so that nobody's goal runs on another's authority.

    With the `revision` that the plan was made from, an edit that would undo a newer one is refused.
    """
    actor.require(Role.OPERATOR, "edit a schedule")
    plan = checked_plan(actor.workspace, plan)
    with _changing(actor, name) as schedule:
        wanted = asdict(plan) | {"owner": actor.id}
        if not (changed := [part for part, value in wanted.items() if getattr(schedule, part) != value]):
            return schedule
        if revision not in (None, schedule.revision):
            raise Conflict(f"Schedule {name} was changed after you opened it. Open it again to see how.")
        now = now_ms()
        deciding.note_due_times(schedule, now)
        for part in changed:
            setattr(schedule, part, wanted[part])
        if {"cron", "zone"} & set(changed) and not schedule.paused:
            schedule.next_ms = next_time(plan.cron, plan.zone, now)
        schedule.revision += 1
        schedule.save()
        audit.record(actor, "schedule.edited", f"{name}: {', '.join(changed)}", reason)
    return schedule


def pause(actor: Actor, name: str, reason: str = "") -> Schedule:
    """Its runs go on; its starts that wait are skipped."""
    actor.require(Role.OPERATOR, "pause a schedule")
    with _changing(actor, name) as schedule:
        if not schedule.paused:
            deciding.note_due_times(schedule, now_ms())
            for start in deciding.waiting(schedule):
                deciding.give_up(start, "The schedule was paused before its turn came.")
            schedule.paused, schedule.next_ms = True, None
            schedule.save()
            audit.record(actor, "schedule.paused", name, reason)
    return schedule


def resume(actor: Actor, name: str, reason: str = "") -> Schedule:
    """From its next time: those that passed during the pause were not due."""
    actor.require(Role.OPERATOR, "resume a schedule")
    with _changing(actor, name) as schedule:
        if schedule.paused:
            schedule.paused, schedule.next_ms = False, next_time(schedule.cron, schedule.zone, now_ms())
            schedule.save()
            audit.record(actor, "schedule.resumed", name, reason)
    return schedule


def delete(actor: Actor, name: str, reason: str = "") -> bool:
    """Says whether it was still there. Its runs and its entries in the audit log stay."""
    actor.require(Role.OPERATOR, "delete a schedule")
    with deciding.locked(_named(actor, name)) as schedule:
        if schedule:
            schedule.delete()
            audit.record(actor, "schedule.deleted", name, reason)
        elif not (NAME.fullmatch(name) and changes(actor, name).exists()):
            raise _absent(actor, name)
    return schedule is not None


def run_now(actor: Actor, name: str, reason: str = "", *, as_of: str = "", key: str = "") -> ScheduledStart:
    """A start on the actor's own authority, under the rule for overlap. Inputs are computed for `as_of`, or for now."""
    actor.require(Role.OPERATOR, "run a schedule")
    now = now_ms()
    with _changing(actor, name) as schedule:
        due = read_time(as_of, schedule.zone) if as_of.strip() else None
        request = "now " + actor.workspace.digest(ascii([actor.id, due, key]).encode()).hex()
        same = schedule.starts.filter(key__startswith=request)
        start = (same if key else same.filter(noted_ms__gt=now - REPEAT_MS).exclude(outcome=Outcome.FAILED)).first()
        if start is None:
            _require_free(schedule)
            start = schedule.starts.create(
                key=request if key else f"{request} {new_id('try')}",
                due_ms=due or now,
                last_due_ms=due or now,
                noted_ms=now,
                asked_by=actor.id,
                outcome=Outcome.WAITING,
            )
            deciding.forget_old_starts(schedule)
            audit.record(actor, "schedule.run", name, reason)
    advance(schedule, now)
    return schedule.starts.select_related("run").filter(pk=start.pk).first() or start


def _require_free(schedule: Schedule) -> None:
    if hold := hold_on(schedule.workspace, schedule.agent):
        raise Conflict(f"Nothing was started, as {scope(hold.agent, '')} is held. Lift the hold first.")
    if schedule.overlap == Overlap.SKIP and (busy := deciding.in_the_way(schedule)):
        raise Conflict(f"Nothing was started, as this schedule skips overlaps. {busy}")
    if deciding.waiting(schedule).count() >= deciding.MAX_WAITING:
        raise Conflict(f"Nothing was started, as {deciding.MAX_WAITING} starts are waiting already.")


@contextmanager
def _changing(actor: Actor, name: str) -> Iterator[Schedule]:
    with deciding.locked(_named(actor, name)) as schedule:
        if schedule is None:
            raise _absent(actor, name)
        yield schedule


def _named(actor: Actor, name: str) -> QuerySet[Schedule]:
    return schedules(actor).filter(name=name) if NAME.fullmatch(name) else Schedule.objects.none()


def _absent(actor: Actor, name: str) -> NotFound:
    hint = did_you_mean(name, schedules(actor).values_list("name", flat=True))
    return NotFound(f"There is no schedule {shown(name)}.{hint}")
