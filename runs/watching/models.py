from django.db import models


class Outcome(models.TextChoices):
    OPEN = "open"
    PASSED = "passed"
    REGRESSED = "regressed"
    # It ran whole, and there was no accepted result to compare it with.
    UNMATCHED = "unmatched"
    UNFINISHED = "unfinished"


class Occasion(models.TextChoices):
    WEEKLY = "weekly"
    DEPLOY = "deploy"
    ASKED = "asked"
    # Of the current version, so that others have something to be compared with.
    BASELINE = "baseline"


class Watch(models.Model):
    agent = models.OneToOneField("runs.Agent", models.PROTECT, related_name="+")
    task_set = models.TextField()
    endpoint = models.CharField(max_length=64)
    # A keyed digest of the tasks and the endpoint. Results are compared only if theirs are equal.
    basis = models.CharField(max_length=32)
    # How far the p95 of cost may rise, in percent, and the pass rate fall, in points.
    tolerance = models.IntegerField()
    pass_drop = models.IntegerField()
    # Whoever saved it last. Its runs go on their authority.
    owner = models.CharField(max_length=16)
    next_ms = models.BigIntegerField(db_index=True)
    # The version that a deploy wants to be current, and who deployed it.
    candidate = models.ForeignKey("runs.AgentVersion", models.PROTECT, null=True, related_name="+")
    candidate_by = models.CharField(max_length=16, blank=True)


class WatchCheck(models.Model):
    """One run of a watch's task set on one version. A watch's checks run in the order of their numbers."""

    watch = models.ForeignKey(Watch, models.CASCADE, related_name="checks", db_index=False)
    number = models.IntegerField()
    version = models.ForeignKey("runs.AgentVersion", models.PROTECT, related_name="+")
    basis = models.CharField(max_length=32)
    occasion = models.CharField(max_length=8, choices=Occasion)
    created_ms = models.BigIntegerField()
    evaluation = models.OneToOneField("runs.Evaluation", models.PROTECT, null=True, related_name="+")
    lease_holder = models.CharField(max_length=32, blank=True)
    lease_until_ms = models.BigIntegerField(default=0)

    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.OPEN, db_index=True)
    # Why it did not run whole.
    trouble = models.TextField(blank=True)
    stand_in = models.BooleanField(default=False)
    # Counts and names only, so that they outlast the runs' evidence.
    samples = models.JSONField(default=list)
    comparison = models.JSONField(null=True)
    accepted_ms = models.BigIntegerField(null=True)
    # Empty for a first result, which nobody has to accept.
    accepted_by = models.CharField(max_length=16, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["watch", "number"], name="one_check_a_number")]
