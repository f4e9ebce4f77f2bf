from django.db import models

from access.models import Workspace


class SpentDay(models.Model):
    """What limits are held against. The gateway's rows are always kept, and runs' only while there is a budget."""

    pk = models.CompositePrimaryKey("workspace_id", "day", "source", "stand_in")
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    day = models.DateField()
    source = models.CharField(max_length=8)
    stand_in = models.BooleanField()
    requests = models.BigIntegerField(default=0)
    unpriced = models.BigIntegerField(default=0)
    # In 10^-12 dollars, so that one statement adds to it on either database.
    picodollars = models.BigIntegerField(default=0)


class BudgetAlert(models.Model):
    """Webhooks have been told of this, and are not told again."""

    pk = models.CompositePrimaryKey("workspace_id", "about")
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    # The topic, the period and its limit.
    about = models.CharField(max_length=64)
