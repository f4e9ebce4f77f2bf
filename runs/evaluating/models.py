from datetime import datetime

from django.db import models

from access.models import Workspace
from runs.clock import as_datetime

# stalled: something outside the agent stopped a run, such as an outage. limit: the money ran out, for good.
RUNNING, STALLED, FINISHED, LIMIT = "running", "stalled", "finished", "limit"
ENDED = (FINISHED, LIMIT)
# void: the run says nothing of its policy, as when a person cancelled it.
PASSED, FAILED, VOID = "passed", "failed", "void"


class Evaluation(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    created_ms = models.BigIntegerField()
    # On whose authority its runs go.
    by = models.CharField(max_length=16)
    name = models.CharField(max_length=100)
    task_set = models.TextField()
    version = models.ForeignKey("runs.AgentVersion", models.PROTECT, related_name="+")
    endpoint = models.CharField(max_length=64)
    effects = models.CharField(max_length=8)
    # That of every policy but the reference; tuning starts from it.
    budget_tokens = models.IntegerField()
    # Each criterion's figure as text, and the policies that must meet them.
    acceptance = models.JSONField()
    judged = models.JSONField()
    # An endpoint of any name may turn out to be the stand-in.
    stand_in = models.BooleanField(default=False)
    tuning = models.BooleanField(default=False)
    status = models.CharField(max_length=16, default=RUNNING)
    # Of the stop that stalled it.
    cause = models.CharField(max_length=32, blank=True)
    # A copy of its report's, for lists.
    verdict = models.CharField(max_length=16, default="incomplete")
    # In picodollars, so that the database can compare and add in one statement.
    limit = models.BigIntegerField()
    spent = models.BigIntegerField(default=0)
    # For the request in flight, and for any whose bill was lost in a crash.
    reserved = models.BigIntegerField(default=0)

    @property
    def created_at(self) -> datetime:
        return as_datetime(self.created_ms)


class Trial(models.Model):
    """One task under one policy and budget, once. Trials run in the order of their keys."""

    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="trials")
    # Its place in the task set, from 0, and its name.
    task = models.IntegerField()
    task_name = models.CharField(max_length=100)
    repeat = models.IntegerField()
    policy = models.CharField(max_length=100)
    budget_tokens = models.IntegerField()
    run = models.OneToOneField("runs.Run", models.PROTECT, null=True, related_name="+")
    events_done = models.IntegerField(default=0)
    # The run's last event at its latest planned interruption. No call that was open then had reached its tool.
    interrupted_seq = models.IntegerField(default=0)
    # Empty until it is judged.
    outcome = models.CharField(max_length=8, blank=True)
    # For each measure that its checks have, whether all of those passed.
    measures = models.JSONField(default=dict)
    failures = models.JSONField(default=list)
    repeated_work = models.IntegerField(default=0)
    peak_tokens = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["evaluation", "task", "repeat", "policy", "budget_tokens"], name="one_trial_a_place"
            )
        ]
