"""Reading the attempt ledger, which the gate and each new epoch do. `ledger_writing` keeps it."""

from django.db import connections
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from compaction.messages import Span
from compaction.policy import Topic
from runs.models import Attempt, Release, Run
from runs.record import events as e

# A person who settles a call as failed has said that it must not run, and no reason of the model's reopens it.
VETOED = "vetoed"
REJECTED = "rejected"
FAILURES = ("failed", "passing", VETOED)
CONSEQUENTIAL = ("once", "idempotent")
# A subquery, for a query of attempts.
ITS_RELEASES = Release.objects.filter(made_in=OuterRef("made_in"), step=OuterRef("step"), call=OuterRef("call"))


def real_ledger_id(run: Run, shared: bool) -> str:
    """A run's family has a ledger of its own, and one that it shares with its agent's other runs."""
    return run.workspace.digest(f"agent {run.agent_name}".encode()).hex()[:16] if shared else run.family


def ledger_id(run: Run, shared: bool) -> str:
    return run.stub_ledger or real_ledger_id(run, shared)


def idempotency_key(run: Run, shared: bool, key: str) -> str:
    return run.workspace.digest(f"{ledger_id(run, shared)} {key}".encode()).hex()


def key_of_repeat(run: Run, key: str) -> str:
    """An effect that may happen again is a new one, to the ledger and to whoever receives its idempotency key."""
    return run.workspace.digest(f"again {key}".encode()).hex()


def lock(run: Run, shared: bool) -> None:
    """Until the commit ends. Two runs must not both find a key free, and each holds only its own row."""
    connection = connections["default"]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # Always the family's first, so that no two commits wait for each other.
            for name in dict.fromkeys([ledger_id(run, False), ledger_id(run, shared)]):
                cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def weightiest_attempt(ledger: str, key: str) -> Attempt | None:
    """One that completed, else one under way, else the latest."""
    weight = Case(When(outcome="ok", then=0), When(outcome="started", then=1), default=2)
    return Attempt.objects.filter(ledger=ledger, key=key).order_by(weight, "-pk").first()


def latest_command(run: Run, ledger: str, key: str) -> Attempt | None:
    """What became of a repeatable call in another run says nothing here, unless a person refused it."""
    counted = Q(run=run) | Q(outcome__in=[REJECTED, VETOED])
    return Attempt.objects.filter(counted, ledger=ledger, key=key).order_by("-pk").first()


def is_released(attempt: Attempt) -> bool:
    return Release.objects.filter(made_in=attempt.made_in, step=attempt.step, call=attempt.call).exists()


def _undone_by(undoing: Attempt) -> Attempt | None:
    """The effect that a completed call, which a person ordered, has reversed."""
    release = Release.objects.filter(run_id=undoing.run_id, seq=undoing.seq).first() if undoing.call < 0 else None
    return attempt_of(e.Deed(release.made_in, release.step, release.call, "")) if release else None


def attempt_of(deed: e.Deed) -> Attempt:
    return Attempt.objects.get(run__uid=deed.run, made_in=deed.run, step=deed.step, call=deed.call)


def is_spent(run: Run, done: Attempt, to_undo: e.Deed | None) -> bool:
    """Whether a completed call no longer answers the same call, made by the agent or `to_undo` something."""
    if is_released(done):
        return True
    undone = _undone_by(done)
    if to_undo:
        effect = attempt_of(to_undo)
        return undone != effect if undone else (done.at_ms, done.seq) < (effect.at_ms, effect.seq)
    # What it reversed has been done again since, and may need reversing again.
    again = undone and weightiest_attempt(undone.ledger, key_of_repeat(run, undone.key))
    return bool(again and again.outcome == "ok")


def has_rows(run: Run) -> bool:
    with connections["default"].cursor() as cursor:
        cursor.execute("SELECT 1 FROM runs_attempt WHERE run_id = %s LIMIT 1", [run.pk])
        return cursor.fetchone() is not None


def has_effect_since(run: Run, seq: int) -> bool:
    return Attempt.objects.filter(run=run, outcome="ok", superseded=0, seq__gt=seq).exists()


def standing_effects() -> QuerySet[Attempt]:
    """Completed and not undone; nor does an undoing count as one."""
    return Attempt.objects.filter(~Exists(ITS_RELEASES.filter(undone=True)), outcome="ok", superseded=0, call__gte=0)


def listed(run: Run, topic: Topic) -> QuerySet[Attempt]:
    """Open failures, completed commands, or completed effects; newest first."""
    if topic == "failures":
        attempts = Attempt.objects.filter(superseded=0, outcome__in=FAILURES)
    else:
        attempts = standing_effects().filter(effect__in=["repeatable"] if topic == "commands" else CONSEQUENTIAL)
    return attempts.filter(run=run).order_by("-seq", "-pk")


def listed_then(run: Run, topic: Topic, seq: int) -> QuerySet[Attempt]:
    """As `listed` gave them at that event."""
    attempts = Attempt.objects.filter(Q(superseded=0) | Q(superseded__gt=seq), run=run, seq__lte=seq)
    if topic == "failures":
        return attempts.filter(outcome__in=FAILURES).order_by("-seq", "-pk")
    undone = ITS_RELEASES.filter(undone=True).exclude(run=run, seq__gt=seq)
    effects = ["repeatable"] if topic == "commands" else CONSEQUENTIAL
    return attempts.filter(~Exists(undone), outcome="ok", call__gte=0, effect__in=effects).order_by("-seq", "-pk")


def deed_of(attempt: Attempt) -> e.Deed:
    return e.Deed(attempt.made_in, attempt.step, attempt.call, attempt.tool)


def arguments_of(attempt: Attempt) -> Span:
    return Span(attempt.arguments_ref, 0, attempt.arguments_size)


def outcome_of(attempt: Attempt) -> Span:
    return Span(attempt.result_ref, 0, attempt.result_size)
