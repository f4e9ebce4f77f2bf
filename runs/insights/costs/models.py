"""Copies of what `profiles.examine` finds, so that no report reads events. Deleting them loses nothing."""

from django.db import models

from access.models import Workspace


class RunProfile(models.Model):
    run = models.OneToOneField("runs.Run", models.CASCADE, primary_key=True, related_name="profile")
    content = models.BinaryField()


class Spend(models.Model):
    """A run's own charges of one day in UTC, to one model. Amounts are in 10^-12 dollars, which SQL adds exactly."""

    run = models.ForeignKey("runs.Run", models.CASCADE, related_name="+")
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    # The id of the run that a subtask works for, or else its own.
    task = models.CharField(max_length=16)
    agent = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=100, blank=True)
    day = models.DateField()
    book = models.CharField(max_length=16)

    requests = models.BigIntegerField()
    unpriced_requests = models.BigIntegerField()
    estimated_requests = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    cached_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    stored_bytes = models.BigIntegerField()

    fresh_input = models.BigIntegerField()
    cached_input = models.BigIntegerField()
    output = models.BigIntegerField()
    summaries = models.BigIntegerField()
    retrieval = models.BigIntegerField()
    retries = models.BigIntegerField()
    cache_lost = models.BigIntegerField()
    redone = models.BigIntegerField()
    unitemised = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["workspace", "book", "day"], name="spend_by_day")]
