from typing import Literal

from django.db import models
from django.utils import timezone

from access.labels import Label
from access.models import Workspace


class Blob(models.Model):
    """Bytes, stored once in a workspace, as zstd frames that can be read apart."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    digest = models.BinaryField()
    size = models.BigIntegerField()
    frame_table = models.BinaryField()
    # Null when the frames are in file storage.
    frames = models.BinaryField(null=True)
    # Some evidence has let go of it, so it is deleted unless other evidence still needs it.
    released = models.BooleanField(db_default=False)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(released=True), name="blobs_released")]
        constraints = [models.UniqueConstraint(fields=["workspace", "digest"], name="one_blob_a_content")]


class Erasure(models.Model):
    """One act of erasing: a person's, or a day's work under one policy. It never holds what was erased."""

    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    # Empty for the retention job, which names its policy.
    by = models.CharField(max_length=16, blank=True)
    policy = models.CharField(max_length=64, blank=True)
    reason = models.TextField(blank=True)
    # As `runs.retention.receipts` reads it. Null while the work goes on, or if it was cut short.
    receipt = models.JSONField(null=True)


class Evidence(models.Model):
    """One occurrence of some bytes. Erasure drops `blob` and `salt`, or replaces both with a masked successor's."""

    ref = models.CharField(primary_key=True, max_length=16)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+", db_index=False)
    salt = models.BinaryField(null=True)
    size = models.BigIntegerField()
    media_type = models.CharField(max_length=100)
    label = models.SmallIntegerField(choices=Label, default=Label.INTERNAL)
    # The references that this was made from, separated by spaces.
    sources = models.TextField(blank=True)
    # The run and event that brought it in; plain numbers, as this app knows nothing of runs.
    run_key = models.BigIntegerField(null=True)
    seq = models.IntegerField(null=True)
    # The tombstone: the latest erasure that touched it, and when.
    erasure = models.ForeignKey(Erasure, models.PROTECT, null=True, related_name="+", db_index=False)
    erased_ms = models.BigIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["blob"], name="evidence_by_blob"),
            models.Index(fields=["erasure"], condition=models.Q(erasure__isnull=False), name="evidence_by_erasure"),
        ]

    # Set on a copy in memory whose reader may not see it. The copy has no blob, and so reads as erased evidence does.
    withheld = False

    @property
    def erased(self) -> bool:
        return self.blob_id is None

    @property
    def loss(self) -> Literal["", "erased", "withheld"]:
        return "withheld" if self.withheld else "erased" if self.erased else ""


from evidence.search import models as search_models  # noqa: E402, F401
