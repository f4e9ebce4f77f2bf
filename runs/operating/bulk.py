"""Stopped runs by cause, and resuming many of them without a stampede."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Min, QuerySet

from access.actors import Actor
from access.errors import BadInput, Refusal
from access.models import Role
from runs import actions
from runs.clock import now_ms
from runs.finding import RunFilter, list_runs
from runs.models import Run
from runs.operating.moving import Move
from runs.record.state import RESUMABLE
from runs.situation import LIMIT_TO_RAISE, describe_cause

MOST_AT_A_TIME = 500
PER_MINUTE = 30
PACES = range(1, 6001)


@dataclass(frozen=True)
class Group:
    status: str
    cause: str
    count: int
    oldest_ms: int

    @property
    def headline(self) -> str:
        return describe_cause(self.cause)

    @property
    def limit_to_raise(self) -> str | None:
        return LIMIT_TO_RAISE.get(self.cause)


@dataclass(frozen=True)
class Resumed:
    run_id: str
    not_before_ms: int
    # Why this one stays stopped, if it does.
    refusal: str | None


def stopped(actor: Actor, cause: str | None = None, agent: str = "") -> QuerySet[Run]:
    """Oldest first."""
    runs = list_runs(actor, RunFilter(RESUMABLE, agent, evaluation="")).order_by("pk")
    return runs if cause is None else runs.filter(cause=cause) if cause.isprintable() else runs.none()


def groups(actor: Actor, agent: str = "") -> list[Group]:
    """The largest first."""
    rows = (
        stopped(actor, None, agent).order_by().values_list("status", "cause").annotate(Count("pk"), Min("updated_ms"))
    )
    return sorted((Group(*row) for row in rows), key=lambda group: (-group.count, group.cause))


def resume_many(
    actor: Actor,
    run_ids: Sequence[str],
    per_minute: int = PER_MINUTE,
    new: actions.NewLimits = actions.NO_LIMITS,
    *,
    move: Move | None = None,
    reason: str = "",
) -> list[Resumed]:
    """Each run records when its turn comes, so the pace outlasts this process. One refusal does not stop the rest."""
    actor.require(Role.OPERATOR, "resume runs")
    if per_minute not in PACES:
        raise BadInput(f"The pace must be from {PACES[0]} to {PACES[-1]:,} runs a minute.")
    if len(run_ids) > MOST_AT_A_TIME:
        raise BadInput(f"At most {MOST_AT_A_TIME} runs can be resumed at a time.")
    outcomes, turn = [], now_ms()
    for run_id in dict.fromkeys(run_ids):
        try:
            actions.resume(actor, run_id, new, move=move, reason=reason, not_before_ms=turn)
            outcomes.append(Resumed(run_id, turn, None))
            turn += 60_000 // per_minute
        except Refusal as refusal:
            outcomes.append(Resumed(run_id, 0, str(refusal)))
    return outcomes
