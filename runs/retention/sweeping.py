"""The job that applies the policies, once a day. Each batch is one commit, so a kill loses at most its place."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby

from django.utils import timezone

from access import audit
from access.actors import Actor
from access.models import Role, Workspace
from access.transactions import write_transaction
from evidence.erasing import delete_released, empty_log
from evidence.models import Erasure
from runs.clock import now_ms
from runs.engine.upkeep import sparing_the_others
from runs.finding import DAY_MS
from runs.record.journal import Journal
from runs.retention.erasing import Held, erase_in, new_erasure
from runs.retention.judging import Piece, Position, judge, pages
from runs.retention.models import RetentionPolicy, RetentionSweep


def tick(seconds: float) -> None:
    """Goes on with any pass that is due, until a batch ends after this long."""
    deadline = time.monotonic() + seconds
    # A crash, of this job or of a person's erasure, may have left blobs that nothing refers to.
    while delete_released() and time.monotonic() < deadline:
        pass
    for sweep in RetentionSweep.objects.filter(due_ms__lte=now_ms()).select_related("workspace").order_by("due_ms")[:1]:
        unchanged = RetentionSweep.objects.filter(pk=sweep.pk, due_ms=sweep.due_ms)
        _, reached = _apply(sweep.workspace, Position(sweep.run_key, sweep.seq), lambda: time.monotonic() > deadline)
        with write_transaction():
            if reached:
                unchanged.update(run_key=reached.run_key, seq=reached.seq)
            else:
                unchanged.update(run_key=0, seq=0, finished_ms=now_ms(), due_ms=now_ms() + DAY_MS)


def apply_now(actor: Actor) -> int:
    """A whole pass in the foreground. Returns how many pieces of evidence went."""
    actor.require(Role.ADMIN, "apply the retention policies")
    erased, _ = _apply(actor.workspace, Position(0, 0), lambda: False)
    with write_transaction():
        RetentionSweep.objects.filter(workspace=actor.workspace).update(finished_ms=now_ms())
        audit.record(actor, "retention.applied", f"at once, to {erased:,} texts")
    return erased


def start_now(actor: Actor) -> None:
    """Has the next worker begin a pass."""
    actor.require(Role.ADMIN, "apply the retention policies")
    with write_transaction():
        if RetentionSweep.objects.filter(workspace=actor.workspace, due_ms__gt=now_ms()).update(due_ms=now_ms()):
            audit.record(actor, "retention.started", "a pass, ahead of its time")


def sweep_of(actor: Actor) -> RetentionSweep | None:
    return RetentionSweep.objects.filter(workspace=actor.workspace).first()


def _apply(workspace: Workspace, after: Position, is_late: Callable[[], bool]) -> tuple[int, Position | None]:
    """How many pieces went, and where to go on from; None at the end."""
    policies = list(RetentionPolicy.objects.filter(workspace=workspace))
    erased, now = 0, now_ms()
    if not (periods := [policy.days for policy in policies if policy.days is not None]):
        return 0, None
    for page, reached in pages(workspace, after, now - min(periods) * DAY_MS):
        going = [verdict for verdict in judge(workspace, policies, page, now) if verdict.outcome == "goes"]
        for run, verdicts in groupby(going, lambda verdict: verdict.run):
            with sparing_the_others(run), suppress(Held):
                erased += _erase(Journal.reopened(run), policies, [verdict.piece for verdict in verdicts], now)
        while going and delete_released():
            pass
        if is_late():
            return erased, reached
    empty_log()
    return erased, None


def _erase(journal: Journal, policies: list[RetentionPolicy], pieces: Sequence[Piece], now: int) -> int:
    workspace = journal.run.workspace
    with journal.commit():
        # Since the first look, the run may have been taken up again, or a policy changed.
        current = list(RetentionPolicy.objects.filter(workspace=workspace))
        if _terms(current) != _terms(policies):
            return 0
        by_policy: dict[str, list[str]] = {}
        for verdict in judge(workspace, current, pieces, now):
            if verdict.outcome == "goes" and verdict.policy:
                by_policy.setdefault(verdict.policy.name, []).append(verdict.piece.ref)
        for name, refs in by_policy.items():
            erasure = _todays(workspace, name)
            is_new = erasure.pk is None
            erase_in(journal, erasure, refs, {})
            if is_new:
                audit.record(
                    Actor(workspace, Role.ADMIN, ""), "erasure.started", f"{erasure.uid}, by the policy {name}"
                )
    return sum(map(len, by_policy.values()))


def _terms(policies: list[RetentionPolicy]) -> set[tuple[object, ...]]:
    return {(policy.name, policy.agent, policy.label, policy.kind, policy.days) for policy in policies}


def _todays(workspace: Workspace, policy: str) -> Erasure:
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    found = Erasure.objects.filter(workspace=workspace, policy=policy, at__gte=midnight).first()
    return found or new_erasure(workspace, policy=policy)
