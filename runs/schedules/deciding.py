"""Gives each due time an entry in the history, by the rules for missed starts and overlap.

All that writes here runs under the schedule's row lock, so workers that tick at once decide each time once.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile

from django.db.models import Q, QuerySet

from access.transactions import write_transaction
from runs.operating.holds import hold_on, scope
from runs.schedules.models import OPEN, Missed, Outcome, Overlap, Schedule, ScheduledStart
from runs.schedules.times import due_times, next_time

# Long enough for a worker's restart. A time noticed later than this was missed.
GRACE_MS = 5 * 60_000
# Bounds what an outage or a stuck run can cost once it is over.
MAX_WAITING = 25
# Bounds how long one tick holds the lock; a longer outage takes several ticks.
MAX_TIMES_A_TICK = 5_000
MAX_HISTORY = 1_000
# A failed or halted run is not among these: nobody may ever resume it, and it would stop the schedule for good.
STILL_GOING = ("queued", "running", "waiting", "paused")
_NO_WORKER = "Missed while no worker was running."
_TOO_MANY = f"Only the latest {MAX_WAITING} starts may wait."


@contextmanager
def locked(found: QuerySet[Schedule]) -> Iterator[Schedule | None]:
    with write_transaction():
        yield found.select_for_update(of=["self"]).select_related("workspace").first()


def note_due_times(schedule: Schedule, now: int) -> None:
    if schedule.next_ms is None or schedule.next_ms > now:
        return
    later = takewhile(lambda due: due <= now, due_times(schedule.cron, schedule.zone, schedule.next_ms))
    times = [schedule.next_ms, *islice(later, MAX_TIMES_A_TICK)]
    if len(times) > MAX_TIMES_A_TICK:
        # The latest may yet be made up, so they are left for the next tick.
        times = times[:-MAX_WAITING]
        _skip(schedule, times, _NO_WORKER, now)
    else:
        _decide(schedule, times, now)
    schedule.next_ms = next_time(schedule.cron, schedule.zone, times[-1])
    schedule.save(update_fields=["next_ms"])
    forget_old_starts(schedule)


def _decide(schedule: Schedule, times: list[int], now: int) -> None:
    hold = hold_on(schedule.workspace, schedule.agent)
    on_time = hold is None and now - times[-1] <= GRACE_MS
    missed = times[:-1] if on_time else times
    why = f"Missed while {scope(hold.agent, '')} was held." if hold else _NO_WORKER
    room = {Missed.SKIP: 0, Missed.LATEST: 0 if on_time else 1, Missed.ALL: MAX_WAITING}[Missed(schedule.missed)]
    dropped = max(len(missed) - room, 0)
    if schedule.missed == Missed.LATEST:
        for start in waiting(schedule).filter(late=True):
            give_up(start, start.reason)
    _skip(schedule, missed[:dropped], f"{why} {_TOO_MANY}" if schedule.missed == Missed.ALL else why, now)
    for due in missed[dropped:]:
        _add(schedule, due, now, outcome=Outcome.WAITING, reason=why, late=True)
    if on_time:
        # Behind starts that are being made up it takes its turn: skipping it would lose the newest of them all.
        catching_up = waiting(schedule).filter(late=True).exists()
        if schedule.overlap == Overlap.SKIP and not catching_up and (busy := in_the_way(schedule)):
            _skip(schedule, times[-1:], busy, now)
        else:
            _add(schedule, times[-1], now, outcome=Outcome.WAITING)
    for start in list(waiting(schedule).filter(asked_by=""))[:-MAX_WAITING]:
        give_up(start, f"{start.reason} {_TOO_MANY}".strip())


def waiting(schedule: Schedule) -> QuerySet[ScheduledStart]:
    return schedule.starts.filter(outcome=Outcome.WAITING).order_by("pk")


def in_the_way(schedule: Schedule) -> str:
    """Why a new run would overlap, or "" if it would not."""
    going = schedule.starts.filter(Q(outcome=Outcome.STARTING) | Q(run__status__in=STILL_GOING))
    if not (found := list(going.order_by("-pk").values_list("run__uid", flat=True)[:1])):
        return ""
    return f"Run {found[0]} had not ended." if found[0] else "The run before it was starting."


def may_start(schedule: Schedule) -> bool:
    if hold_on(schedule.workspace, schedule.agent):
        return False
    return schedule.overlap == Overlap.ALLOW or not in_the_way(schedule)


def release(schedule: Schedule) -> None:
    """Lets the oldest waiting start go, if its turn has come. One at a time, which paces a catch-up."""
    if may_start(schedule) and (start := waiting(schedule).first()):
        start.outcome = Outcome.STARTING
        start.save(update_fields=["outcome"])


def give_up(start: ScheduledStart, reason: str) -> None:
    if _joined_to_last_skip(start.schedule.starts.filter(pk__lt=start.pk), [start.due_ms], reason):
        start.delete()
    else:
        start.outcome, start.reason = Outcome.SKIPPED, reason
        start.save(update_fields=["outcome", "reason"])


def _skip(schedule: Schedule, times: Sequence[int], reason: str, now: int) -> None:
    if times and not _joined_to_last_skip(schedule.starts.all(), times, reason):
        _add(schedule, times[0], now, outcome=Outcome.SKIPPED, reason=reason, times=len(times), last_due_ms=times[-1])


def _joined_to_last_skip(earlier: QuerySet[ScheduledStart], times: Sequence[int], reason: str) -> bool:
    last = earlier.order_by("-pk").first()
    if last is None or (last.outcome, last.reason) != (Outcome.SKIPPED, reason):
        return False
    last.times, last.last_due_ms = last.times + len(times), times[-1]
    last.save(update_fields=["times", "last_due_ms"])
    return True


def _add(schedule: Schedule, due: int, now: int, **columns: object) -> None:
    # A clock that was set back can bring a time round again.
    schedule.starts.get_or_create(
        key=str(due), defaults={"due_ms": due, "last_due_ms": due, "noted_ms": now, **columns}
    )


def forget_old_starts(schedule: Schedule) -> None:
    if edge := list(schedule.starts.order_by("-pk").values_list("pk", flat=True)[MAX_HISTORY : MAX_HISTORY + 1]):
        schedule.starts.filter(pk__lte=edge[0]).exclude(outcome__in=OPEN).exclude(run__status__in=STILL_GOING).delete()
