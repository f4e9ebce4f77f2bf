"""Copies of what `profiles.examine` finds, so that no report reads events. They can all be made again."""

from django.db import models

from access.models import Workspace

# The columns of `Spend` that are added up.
SUMS = (
    *("requests", "unpriced_requests", "estimated_requests"),
    *("input_tokens", "cached_tokens", "output_tokens", "stored_bytes"),
    *("fresh_input", "cached_input", "output", "summaries", "retrieval", "retries", "cache_lost", "redone"),
    "unitemised",
)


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


class PooledSpend(models.Model):
    """The `Spend` rows of many tasks for one day, agent, model and book. See `pools`."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    pool = models.CharField(max_length=32)
    agent = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=100, blank=True)
    day = models.DateField()
    book = models.CharField(max_length=16)
    tasks = models.BigIntegerField()
    # In the order of `SUMS`. Text, as they may outgrow 64 bits.
    sums = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "book", "day"], name="pooled_by_day"),
            models.Index(fields=["pool"], name="pooled_by_pool"),
        ]


class ChargeSheet(models.Model):
    """Some of a long run's charges, by their places among all of them or among its cache misses. See `sheets`."""

    pk = models.CompositePrimaryKey("run_id", "misses", "start")
    run = models.ForeignKey("runs.Run", models.CASCADE, related_name="+", db_index=False)
    misses = models.BooleanField()
    start = models.IntegerField()
    end = models.IntegerField()
    content = models.BinaryField()
