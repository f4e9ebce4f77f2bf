"""How much a workspace and its runs hold."""

from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import Coalesce, Length

from access.actors import Actor
from access.labels import Label
from access.models import Role
from evidence.frames import read_table
from evidence.models import Blob, Evidence
from runs.finding import find_run
from runs.models import Checkpoint, Run, StoredEvent

LARGEST_RUNS = 50
_KEPT = Q(blob__isnull=False)
_SUMS = {
    "texts": Count("pk", filter=_KEPT),
    "recorded": Coalesce(Sum("size", filter=_KEPT), 0),
    "erased": Count("pk", filter=~_KEPT),
}


@dataclass(frozen=True)
class Use:
    texts: int
    # Their bytes as they came in, and on disk: compressed, with equal texts stored once.
    recorded: int
    stored: int
    erased: int
    events: int
    # Of the payloads of the events, and of the checkpoints.
    record: int


@dataclass(frozen=True)
class Storage:
    whole: Use
    # Texts and their bytes.
    by_label: dict[str, tuple[int, int]]
    largest: list[tuple[Run, Use]]


def storage(actor: Actor) -> Storage:
    """It reads every row of evidence, though none of their bytes."""
    actor.require(Role.ADMIN, "see the use of storage")
    workspace = actor.workspace
    evidence = Evidence.objects.filter(workspace=workspace)
    labels = evidence.filter(_KEPT).values_list("label").annotate(Count("pk"), Sum("size")).order_by("label")
    by_run = evidence.filter(run_key__isnull=False).values("run_key").annotate(bytes=_SUMS["recorded"])
    keys = [row["run_key"] or 0 for row in by_run.order_by("-bytes", "-run_key")[:LARGEST_RUNS]]
    runs = Run.objects.in_bulk(keys)
    return Storage(
        _use(evidence, Blob.objects.filter(workspace=workspace), Q(run__workspace=workspace)),
        {str(Label(label).label): (texts, int(size)) for label, texts, size in labels},
        [(runs[key], _use_of(runs[key])) for key in keys],
    )


def run_storage(actor: Actor, run_id: str) -> tuple[Run, Use]:
    actor.require(Role.ADMIN, "see the use of storage")
    return (run := find_run(actor, run_id)), _use_of(run)


def _use_of(run: Run) -> Use:
    """What a fork inherits counts for its origin. A blob that two runs share counts for both."""
    evidence = Evidence.objects.filter(ref__in=StoredEvent.objects.filter(run=run).values("evidence_ref"))
    return _use(evidence, Blob.objects.filter(pk__in=evidence.values("blob")), Q(run=run))


def _use(evidence: QuerySet[Evidence], blobs: QuerySet[Blob], of_runs: Q) -> Use:
    inline = blobs.aggregate(size=Sum(Length("frames")))["size"] or 0
    tables = blobs.filter(frames=None).values_list("frame_table", flat=True)
    filed = sum(frame.stored_size for table in tables.iterator() for frame in read_table(bytes(table)))
    events = StoredEvent.objects.filter(of_runs).aggregate(count=Count("seq"), size=Sum(Length("payload")))
    checkpoints = Checkpoint.objects.filter(of_runs).aggregate(size=Sum(Length("state")))["size"] or 0
    sums = {name: int(value) for name, value in evidence.aggregate(**_SUMS).items()}
    return Use(stored=inline + filed, events=events["count"], record=(events["size"] or 0) + checkpoints, **sums)
