"""Retention policies: what each covers, which one governs a piece of evidence, and an admin's changes to them."""

from collections.abc import Iterable

from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, NotFound
from access.labels import Label, label_named
from access.models import Role
from access.transactions import write_transaction
from runs.agents.versions import find_version
from runs.clock import now_ms
from runs.record import events as e
from runs.retention.models import RetentionPolicy, RetentionSweep
from runs.safeguards.changing import MOST_DAYS, MOST_RULES, rule_name

# The job leaves a changed policy alone for this long, so that a slip can be taken back.
GRACE_MS = 3_600_000

# Each kind of record in words, and the events whose evidence it is.
KINDS: dict[str, tuple[str, tuple[type[e.Payload], ...]]] = {
    "results": (
        "tool results",
        (e.ToolResult, e.ToolAttached, e.PreviewMade, e.EpochStarted, e.LateResult, e.CallInterrupted, e.CallChecked),
    ),
    "replies": (
        "what models wrote",
        (
            *(e.ModelReplied, e.ModelFaulted, e.CallStarted, e.ApprovalRequested, e.SubtaskStarted, e.SubtaskEnded),
            *(e.SummaryMade, e.NoteMade, e.MilestoneReached, e.QuestionAsked, e.ResultSubmitted, e.EpochStarted),
        ),
    ),
    "messages": (
        "what people wrote",
        (
            *(e.RunCreated, e.InputsGiven, e.UserSaid, e.GoalReplaced, e.MessageAdded, e.HandedOver, e.Answered),
            *(e.ArgumentsEdited, e.ApprovalDecided, e.CallSettled, e.SummaryCorrected, e.Annotated, e.Rewritten),
        ),
    ),
    "deliverables": (
        "deliverables and findings",
        (
            *(e.DeliverableWritten, e.DeliverableAccepted, e.FindingMade, e.FindingAccepted, e.FindingRejected),
            *(e.Commented, e.ReviewSent, e.CommentAnswered, e.PriorGiven),
        ),
    ),
    "secrets": ("hidden secrets", (e.Redacted,)),
}
_EVENTS = {kind: {event.KIND for event in events} for kind, (_, events) in KINDS.items()}
# An imported file holds text of each of these kinds, so it goes with the first of them to go.
_IN_A_FILE = ("results", "replies", "messages")


def governing(policies: Iterable[RetentionPolicy], agent: str, label: int, event: str) -> RetentionPolicy | None:
    """The one that names the most of agent, label and kind; of equals, the one that keeps it longest."""
    near = [policy for policy in policies if policy.agent in ("", agent) and policy.label in (None, label)]
    kinds = _IN_A_FILE if event == e.SourceFile.KIND else [kind for kind in KINDS if event in _EVENTS[kind]]
    each = [
        max((policy for policy in near if policy.kind in ("", kind)), key=_precedence, default=None)
        for kind in kinds or [""]
    ]
    return min(filter(None, each), key=_days, default=None)


def _days(policy: RetentionPolicy) -> int:
    return MOST_DAYS + 1 if policy.days is None else policy.days


def _precedence(policy: RetentionPolicy) -> tuple[int, int]:
    return bool(policy.agent) + (policy.label is not None) + bool(policy.kind), _days(policy)


def covers(policy: RetentionPolicy) -> str:
    what = KINDS[policy.kind][0] if policy.kind else "all evidence"
    labelled = "" if policy.label is None else f" labelled {Label(policy.label).label}"
    return f"{what}{labelled} in {f'runs of {policy.agent}' if policy.agent else 'every run'}"


def period(policy: RetentionPolicy) -> str:
    return "for ever" if policy.days is None else f"for {policy.days:,} day{'s' * (policy.days != 1)}"


def policies_of(actor: Actor) -> QuerySet[RetentionPolicy]:
    actor.require(Role.ADMIN, "see the retention policies")
    return RetentionPolicy.objects.filter(workspace=actor.workspace).order_by("name")


def draft(
    actor: Actor, name: str, days: int | None, agent: str = "", label: str = "", kind: str = ""
) -> RetentionPolicy:
    """Checked, and not yet stored. With no `days` it keeps for ever."""
    actor.require(Role.ADMIN, "change the retention policies")
    if days is not None and not 0 <= days <= MOST_DAYS:
        raise BadInput(f"A policy keeps evidence for 0 to {MOST_DAYS:,} days.")
    if kind and kind not in KINDS:
        raise BadInput(f"The kind is one of {', '.join(KINDS)}.")
    if agent:
        find_version(actor.workspace, agent)
    level = label_named(label) if label else None
    return RetentionPolicy(
        workspace=actor.workspace, name=rule_name(name), agent=agent, label=level, kind=kind, days=days
    )


def save(actor: Actor, policy: RetentionPolicy) -> None:
    """It takes the place of one with the same name."""
    fields = {name: getattr(policy, name) for name in ("agent", "label", "kind", "days")}
    existing = policies_of(actor)
    with write_transaction():
        if existing.filter(name=policy.name, **fields).exists():
            return
        if existing.exclude(name=policy.name).count() >= MOST_RULES:
            raise BadInput(f"A workspace can have {MOST_RULES} retention policies.")
        RetentionPolicy.objects.update_or_create(workspace=actor.workspace, name=policy.name, defaults=fields)
        _put_off_sweep(actor)
        audit.record(actor, "retention_policy.saved", f"{policy.name}: keep {covers(policy)} {period(policy)}")


def remove(actor: Actor, name: str) -> None:
    found = policies_of(actor)
    with write_transaction():
        if not (name.isprintable() and found.filter(name=name).delete()[0]):
            raise NotFound(f"There is no retention policy {name!r:.50}.")
        _put_off_sweep(actor)
        audit.record(actor, "retention_policy.removed", name)


def _put_off_sweep(actor: Actor) -> None:
    anew = {"due_ms": now_ms() + GRACE_MS, "run_key": 0, "seq": 0}
    RetentionSweep.objects.update_or_create(workspace=actor.workspace, defaults=anew)
