from django.db import models

from access.models import Workspace


class Blob(models.Model):
    """Bytes, stored once in a workspace, as zstd frames that can be read apart."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    digest = models.BinaryField()
    size = models.BigIntegerField()
    frame_table = models.BinaryField()
    # Null when the frames are in file storage.
    frames = models.BinaryField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "digest"], name="one_blob_a_content")]


class Evidence(models.Model):
    """One occurrence of some bytes. Erasure drops `blob` and `salt` and keeps the row."""

    ref = models.CharField(primary_key=True, max_length=16)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+", db_index=False)
    salt = models.BinaryField(null=True)
    size = models.BigIntegerField()
    media_type = models.CharField(max_length=100)
    label = models.CharField(max_length=50, blank=True)
    # The references that this was made from, separated by spaces.
    sources = models.TextField(blank=True)
    # The run and event that brought it in; plain numbers, as this app knows nothing of runs.
    run_key = models.BigIntegerField(null=True)
    seq = models.IntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["blob"], name="evidence_by_blob")]

    @property
    def erased(self) -> bool:
        return self.blob_id is None


from evidence.search import models as search_models  # noqa: E402, F401
