from django.db import models

from access.models import Workspace


class Conversation(models.Model):
    """Where a gateway run's history stands. Digests are keyed by workspace and actor, so nobody continues another's."""

    run = models.OneToOneField("runs.Run", models.PROTECT, primary_key=True, related_name="+")
    length = models.IntegerField()
    tip = models.CharField(max_length=32)
    # The tip again while its last request has had no reply, so that a retry finds it.
    unanswered = models.CharField(max_length=32, null=True, db_index=True)
    settings = models.CharField(max_length=32)
    opening = models.CharField(max_length=32)


class SeenMessage(models.Model):
    """A message that a gateway run holds, so that it is stored once however often it is sent."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey("runs.Run", models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    digest = models.BigIntegerField(db_index=True)
    # For a reply that passed through: the digest of the history that ends with it, without its instructions.
    history = models.CharField(max_length=32, blank=True)


class GatewayLimit(models.Model):
    """Amounts are text, as SQLite would round them through floats; empty for no limit."""

    workspace = models.OneToOneField(Workspace, models.PROTECT, primary_key=True, related_name="+")
    daily_usd = models.CharField(max_length=32, blank=True)
    run_usd = models.CharField(max_length=32, blank=True)


class GatewayDay(models.Model):
    pk = models.CompositePrimaryKey("workspace_id", "day")
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    day = models.DateField()
    requests = models.BigIntegerField(default=0)
    # In 10^-12 dollars, which holds every price exactly and can be added to in one statement.
    picodollars = models.BigIntegerField(default=0)
