from django.db import models

from access.models import Membership, Workspace


class Webhook(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    url = models.CharField(max_length=2000)
    # It signs each delivery, and so cannot be kept as a hash.
    secret = models.CharField(max_length=64)
    topics = models.JSONField()
    # Empty for every agent.
    agent = models.CharField(max_length=100, blank=True)
    # Its receiver has answered 410, or an admin has switched it off.
    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class Delivery(models.Model):
    """Written in the commit of the event that it tells of. Its body holds ids and numbers, and no text."""

    uid = models.CharField(max_length=16, unique=True)
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries", db_index=False)
    topic = models.CharField(max_length=32)
    run_uid = models.CharField(max_length=16, blank=True)
    body = models.TextField()
    created_ms = models.BigIntegerField(db_index=True)
    # When it is next tried; null once it is delivered or given up.
    due_ms = models.BigIntegerField(null=True)
    delivered = models.BooleanField(default=False)
    # Each try's time, and the status or the fault that came of it.
    tries = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["webhook", "-id"], name="deliveries_newest"),
            models.Index(fields=["due_ms"], condition=models.Q(due_ms__isnull=False), name="deliveries_due"),
        ]


class Digest(models.Model):
    """A member's e-mail of inbox items. With no row, they get one at their account's address, if it has one."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="digest")
    wanted = models.BooleanField(default=True)
    due_ms = models.BigIntegerField(default=0)
    # The open items that they have been told of, each as its run and event, with ! once told that it is overdue.
    told = models.JSONField(default=list)
