from django.db import models

from access.models import Workspace


class Overlap(models.TextChoices):
    """What a due time does while an earlier run of the schedule is still going."""

    SKIP = "skip", "Skip it"
    WAIT = "wait", "Wait for that run to end"
    ALLOW = "allow", "Start beside it"


class Missed(models.TextChoices):
    """What becomes of the times that passed under a hold, or with no worker running."""

    SKIP = "skip", "Skip them"
    LATEST = "latest", "Make up the latest"
    ALL = "all", "Make up all, oldest first"


class Outcome(models.TextChoices):
    WAITING = "waiting"
    # Decided, so that any worker may make the run; until one says so, it may or may not exist.
    STARTING = "starting"
    STARTED = "started"
    SKIPPED = "skipped"
    FAILED = "failed"


OPEN = (Outcome.WAITING, Outcome.STARTING)


class Schedule(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=64)
    agent = models.CharField(max_length=100)
    cron = models.CharField(max_length=200)
    zone = models.CharField(max_length=64)
    goal = models.TextField()
    inputs = models.JSONField(default=dict)
    # Each input's name, with the name of what computes it.
    computed = models.JSONField(default=dict)
    endpoint = models.CharField(max_length=100)
    # Null for whatever the agent says.
    off_peak = models.BooleanField(null=True)
    overlap = models.CharField(max_length=8, choices=Overlap)
    missed = models.CharField(max_length=8, choices=Missed)
    # Whoever saved it last. Its runs start on their authority.
    owner = models.CharField(max_length=16)
    revision = models.IntegerField(default=1)
    paused = models.BooleanField(default=False)
    # The first due time that has no entry in the history yet. Null while paused.
    next_ms = models.BigIntegerField(null=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_schedule_a_name")]


class ScheduledStart(models.Model):
    """What became of a due time, or of several in a row that were skipped for one reason."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="starts", db_index=False)
    key = models.CharField(max_length=80)
    due_ms = models.BigIntegerField()
    last_due_ms = models.BigIntegerField()
    times = models.IntegerField(default=1)
    outcome = models.CharField(max_length=8, choices=Outcome)
    reason = models.TextField(blank=True)
    # It was missed, and is being made up.
    late = models.BooleanField(default=False)
    # Who chose Run now; empty for a due time.
    asked_by = models.CharField(max_length=16, blank=True)
    noted_ms = models.BigIntegerField()
    run = models.ForeignKey("runs.Run", models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "key"], name="one_start_a_time")]
        indexes = [
            models.Index(fields=["schedule", "-id"], name="starts_newest"),
            models.Index(fields=["outcome", "schedule"], name="starts_by_outcome"),
        ]
