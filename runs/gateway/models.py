from django.db import models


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
