from django.db import models

from access.models import Workspace


class Trace(models.Model):
    """One whose spans are being sent here. They join the record in batches, numbered from 1."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    trace_id = models.CharField(max_length=32)
    sender = models.CharField(max_length=64)
    run = models.ForeignKey("runs.Run", models.PROTECT, null=True, related_name="+", db_index=False)
    has_root = models.BooleanField(default=False)
    # The latest batch that was closed, and the latest that is in the record.
    closed = models.IntegerField(default=0)
    recorded = models.IntegerField(default=0)
    # Of the batch that is still open.
    open_bytes = models.BigIntegerField(default=0)
    # When to record what has come or, if all is recorded, to let go of the spans' content.
    due_ms = models.BigIntegerField(null=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "trace_id"], name="one_trace_by_id")]


class HeldSpan(models.Model):
    """The row outlives its content, so that a repeat is known however late it comes."""

    pk = models.CompositePrimaryKey("trace_id", "span_id")
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="spans", db_index=False)
    span_id = models.CharField(max_length=16)
    batch = models.IntegerField()
    start_ns = models.BigIntegerField()
    size = models.IntegerField()
    # Encrypted, since no secret rule or label has been applied to it yet.
    sealed = models.BinaryField(null=True)
