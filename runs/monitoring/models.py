"""Short-lived rows about the processes and the provider. None is part of the record."""

from django.db import models


class Heartbeat(models.Model):
    """A process that does the work of both roles has two."""

    host = models.CharField(max_length=255)
    pid = models.IntegerField()
    # worker or scheduler.
    role = models.CharField(max_length=16)
    version = models.CharField(max_length=64)
    # Which blob store it uses.
    store = models.TextField()
    threads = models.IntegerField()
    busy = models.IntegerField()
    # The names of its threads that have been on one chore for too long.
    stuck = models.JSONField(default=list)
    seen_ms = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "pid", "role"], name="one_heartbeat_a_role")]


class ProviderFault(models.Model):
    workspace = models.ForeignKey("access.Workspace", models.PROTECT, related_name="+", db_index=False)
    endpoint = models.CharField(max_length=64)
    cause = models.CharField(max_length=32)
    at_ms = models.BigIntegerField(db_index=True)


class ProviderTicket(models.Model):
    """A place in the line for an endpoint. The first `slots` of them, by key, may call it."""

    endpoint = models.CharField(max_length=64)
    # The limit as its process knows it.
    slots = models.IntegerField()
    # Empty for a request of the gateway.
    run_uid = models.CharField(max_length=16, blank=True)
    until_ms = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["endpoint", "id"], name="tickets_in_line")]
