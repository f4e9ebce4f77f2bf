"""Whether each piece of evidence goes or stays, and why. The preview and the job both ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from django.db.models import Exists, OuterRef, Q

from access.models import Workspace
from access.safeguards import safeguards_of
from evidence.models import Evidence
from runs.finding import DAY_MS
from runs.models import FORK, Acceptance, Reliance, Run, StoredEvent
from runs.record import events as e
from runs.record.state import INERT
from runs.retention.erasing import BATCH
from runs.retention.models import LegalHold, RetentionPolicy
from runs.retention.policies import KINDS, governing

Outcome = Literal["goes", "held", "resumable", "cited", "forked", "young", "for_ever", "no_policy"]
WHY_IT_STAYS: dict[Outcome, str] = {
    "held": "A legal hold covers it",
    "resumable": "Its run, or one that builds on it, can still be resumed",
    "cited": "It is part of an accepted deliverable, or cited by one, in its review period",
    "forked": "A younger fork inherits it",
    "young": "It has not reached its policy's age",
    "for_ever": "A policy keeps it for ever",
    "no_policy": "No policy covers it",
}
# Without these an accepted deliverable could not be read as it was.
_OF_A_DELIVERABLE = {*(kind.KIND for kind in KINDS["deliverables"][1]), e.InputsGiven.KIND, e.DefinitionGiven.KIND}
_RUNS_AT_A_TIME = 100


class Position(NamedTuple):
    run_key: int
    seq: int


class Piece(NamedTuple):
    run_key: int
    seq: int
    kind: str
    at_ms: int
    ref: str


@dataclass(frozen=True)
class Verdict:
    piece: Piece
    run: Run
    size: int
    outcome: Outcome
    policy: RetentionPolicy | None


def pages(workspace: Workspace, after: Position, before_ms: int) -> Iterator[tuple[list[Piece], Position]]:
    """The evidence that is not yet erased, in the order of runs and events; each page with how far it reaches."""
    stored = Exists(Evidence.objects.filter(ref=OuterRef("evidence_ref"), blob__isnull=False))
    runs = (
        Run.objects.filter(workspace=workspace, created_ms__lte=before_ms).order_by("pk").values_list("pk", flat=True)
    )
    while keys := list(runs.filter(pk__gte=after.run_key)[:_RUNS_AT_A_TIME]):
        later = Q(run_id__gt=after.run_key) | Q(seq__gt=after.seq)
        events = StoredEvent.objects.filter(later, stored, run_id__in=keys, at_ms__lte=before_ms)
        rows = events.order_by("run_id", "seq").values_list("run_id", "seq", "kind", "at_ms", "evidence_ref")[:BATCH]
        page = [Piece(key, seq, kind, at_ms, ref or "") for key, seq, kind, at_ms, ref in rows]
        after = Position(*page[-1][:2]) if len(page) == BATCH else Position(keys[-1] + 1, 0)
        yield page, after


def judge(
    workspace: Workspace, policies: Sequence[RetentionPolicy], pieces: Sequence[Piece], now: int
) -> list[Verdict]:
    if not pieces:
        return []
    facts, verdicts = _Facts(workspace, pieces, now), []
    for piece in pieces:
        if piece.ref in facts.evidence:
            run, (label, size) = facts.runs[piece.run_key], facts.evidence[piece.ref]
            policy = governing(policies, run.agent_name, label, piece.kind)
            verdicts.append(Verdict(piece, run, size, facts.outcome(piece, run, policy), policy))
    return verdicts


class _Facts:
    def __init__(self, workspace: Workspace, pieces: Sequence[Piece], now: int) -> None:
        self._now, refs = now, [piece.ref for piece in pieces]
        present = Evidence.objects.filter(ref__in=refs, blob__isnull=False).values_list("ref", "label", "size")
        self.evidence = {ref: (label, size) for ref, label, size in present}
        self.runs = Run.objects.in_bulk({piece.run_key for piece in pieces})
        self._holds = set(LegalHold.objects.filter(workspace=workspace).values_list("agent", "family"))
        kin = Run.objects.filter(workspace=workspace, family__in={run.family for run in self.runs.values()})
        self._unfinished = set(kin.exclude(status__in=INERT).values_list("family", flat=True))
        self._forks = list(kin.filter(relation=FORK).values_list("ancestry", "created_ms"))
        in_review = Acceptance.objects.filter(at_ms__gt=now - safeguards_of(workspace).review_days * DAY_MS)
        self._accepted = set(in_review.filter(run__in=kin).values_list("run__family", flat=True))
        reliances = Reliance.objects.filter(ref__in=refs)
        self._needed = set(reliances.exclude(run__status__in=INERT).values_list("ref", flat=True))
        cited = reliances.filter(Exists(in_review.filter(run=OuterRef("run"))), kind=e.DeliverableAccepted.KIND)
        self._cited = set(cited.values_list("ref", flat=True))

    def outcome(self, piece: Piece, run: Run, policy: RetentionPolicy | None) -> Outcome:
        if policy is None or policy.days is None:
            return "for_ever" if policy else "no_policy"
        if piece.at_ms > (cutoff := self._now - policy.days * DAY_MS):
            return "young"
        if self._holds & {("", ""), (run.agent_name, ""), ("", run.family)}:
            return "held"
        if piece.ref in self._cited or (run.family in self._accepted and piece.kind in _OF_A_DELIVERABLE):
            return "cited"
        if run.family in self._unfinished or piece.ref in self._needed:
            return "resumable"
        inherited = (link for ancestry, created_ms in self._forks if created_ms > cutoff for link in ancestry)
        return "forked" if any(key == run.pk and piece.seq <= through for key, _, through in inherited) else "goes"
