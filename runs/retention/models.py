from django.db import models

from access.labels import Label
from access.models import Workspace


class RetentionPolicy(models.Model):
    """How long evidence is kept. An empty agent or kind, or no label, stands for all."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=64)
    agent = models.CharField(max_length=100, blank=True)
    label = models.SmallIntegerField(choices=Label, null=True)
    kind = models.CharField(max_length=16, blank=True)
    # Null keeps it for ever, as an exception to a wider policy.
    days = models.IntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_policy_a_name")]


class RetentionSweep(models.Model):
    """How far the job has come in a workspace."""

    workspace = models.OneToOneField(Workspace, models.PROTECT, primary_key=True, related_name="+")
    due_ms = models.BigIntegerField(default=0)
    # The last event that it has looked at; 0 between passes.
    run_key = models.BigIntegerField(default=0)
    seq = models.IntegerField(default=0)
    finished_ms = models.BigIntegerField(default=0)


class LegalHold(models.Model):
    """Nothing that it covers is erased. With no agent and no family, it covers the workspace."""

    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    agent = models.CharField(max_length=100, blank=True)
    family = models.CharField(max_length=16, blank=True)
    reason = models.TextField()
    placed_by = models.CharField(max_length=16)
    placed_at = models.DateTimeField(auto_now_add=True)
