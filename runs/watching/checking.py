"""Running checks in slices. All progress is in the database, so any process can go on where another stopped."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace

from django.db import DatabaseError
from django.db.models import Min, Q

from access.actors import Actor, actor_name, present_role
from access.errors import Denied, NotFound, Refusal, Unavailable
from access.models import Role
from access.transactions import give_back_connection, write_transaction
from evidence.clearance import Reader, reading_as
from runs.clock import HOUR_MS, now_ms
from runs.engine.leases import this_host
from runs.evaluating import running
from runs.evaluating.models import RUNNING, Evaluation
from runs.evaluating.parsing import parse_task_set
from runs.evaluating.starting import start_evaluation
from runs.operating.holds import hold_on
from runs.watching import concluding, gate
from runs.watching.finding import CHECKS, WATCHES, locked
from runs.watching.models import Occasion, Outcome, Watch, WatchCheck

log = logging.getLogger(__name__)
WEEK_MS = 7 * 24 * HOUR_MS
# After this the next watch has its turn; the request in flight ends first.
SLICE_SECONDS = 5.0
# How long a check waits for a process that has died. Should it lapse in a slow request, the run's own lease holds.
LEASE_MS = 30_000
BATCH = 50
_WAIT_SECONDS = 0.2


def tick(stopping: Callable[[], bool] = lambda: False) -> None:
    """Queues the weekly checks that are due, and gives each watch that has an open check one slice."""
    queue_due(now_ms())
    firsts = WatchCheck.objects.filter(outcome=Outcome.OPEN).values("watch").annotate(first=Min("pk")).values("first")
    for check in CHECKS.filter(pk__in=firsts).order_by("pk"):
        agent = check.watch.agent
        if stopping() or hold_on(agent.workspace, agent.name):
            continue
        try:
            advance(check, stopping)
        except DatabaseError:
            raise
        except Exception:
            log.exception("The watch of %s failed and will be tried again.", agent.name)


def queue_due(now: int) -> None:
    """Weeks that passed with no worker running make one check."""
    for due in WATCHES.filter(next_ms__lte=now).order_by("next_ms")[:BATCH]:
        with locked(due.agent) as watch:
            if watch and watch.next_ms <= now and watch.agent.current:
                watch.next_ms += ((now - watch.next_ms) // WEEK_MS + 1) * WEEK_MS
                watch.save(update_fields=["next_ms"])
                gate.queue(watch, watch.agent.current, Occasion.WEEKLY)


def finish(check: WatchCheck) -> WatchCheck:
    """Runs it here, after its watch's earlier checks, or waits for the process that has them."""
    ahead = CHECKS.filter(watch=check.watch_id, number__lte=check.number, outcome=Outcome.OPEN).order_by("number")
    try:
        while first := ahead.first():
            if not advance(first):
                give_back_connection()
                time.sleep(_WAIT_SECONDS)
    finally:
        with write_transaction():
            ahead.filter(lease_holder=_holder(check)).update(lease_until_ms=0)
    if ended := CHECKS.filter(pk=check.pk).first():
        return ended
    raise NotFound("The watch was removed during its check.")


def advance(check: WatchCheck, stopping: Callable[[], bool] = lambda: False) -> bool:
    """One slice. Says whether the check has ended."""
    if not _claim(check):
        return False
    check = CHECKS.get(pk=check.pk)
    with reading_as(Reader()):
        try:
            evaluation = check.evaluation or _start(check)
            if evaluation.status == RUNNING:
                evaluation = running.advance(evaluation, SLICE_SECONDS, stopping=stopping)
            if evaluation.status == RUNNING:
                return False
            concluding.conclude(check, evaluation)
        except Unavailable:
            raise
        except Refusal as refusal:
            concluding.give_up(check, str(refusal))
    return True


def _holder(check: WatchCheck) -> str:
    return check.watch.agent.workspace.digest(f"{this_host()} {os.getpid()}".encode()).hex()


def _claim(check: WatchCheck) -> bool:
    now, holder = now_ms(), _holder(check)
    free = WatchCheck.objects.filter(
        Q(lease_until_ms__lt=now) | Q(lease_holder=holder), pk=check.pk, outcome=Outcome.OPEN
    )
    # Looks before it locks, as another process may hold it for an hour.
    if not free.exists():
        return False
    with write_transaction():
        return free.update(lease_holder=holder, lease_until_ms=now + LEASE_MS) == 1


def _start(check: WatchCheck) -> Evaluation:
    """A version is checked under its own policy and budget, as those are what its runs would have."""
    watch = check.watch
    check.evaluation = start_evaluation(
        _owner(watch),
        replace(parse_task_set(watch.task_set), policies=(), budget_tokens=None, judged=()),
        agent=watch.agent.name,
        version=check.version.number,
        endpoint=watch.endpoint,
        spare_reference=True,
    )
    with write_transaction():
        WatchCheck.objects.filter(pk=check.pk).update(evaluation=check.evaluation)
    return check.evaluation


def _owner(watch: Watch) -> Actor:
    workspace = watch.agent.workspace
    if present_role(workspace, watch.owner) != Role.ADMIN:
        name = actor_name(watch.owner)
        raise Denied(f"{name} is no longer an admin here. An admin who saves the watch becomes its owner.")
    return Actor(workspace, Role.ADMIN, watch.owner)
