from django.db import models


class IndexProgress(models.Model):
    """One row: the next piece to index. The terms are in `evidence_terms`, which each database has in its own form."""

    blob_key = models.BigIntegerField(default=0)
    frame = models.IntegerField(default=0)
    # Raised by each change to the index, so that a batch that was prepared before it is dropped.
    turn = models.BigIntegerField(default=0)
