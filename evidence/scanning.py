"""Reading every blob of a workspace once, however many references share it."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from evidence.models import Blob, Evidence
from evidence.reading import Damaged, Original

_PAGE = 200


@dataclass(frozen=True)
class Scanned:
    key: int
    # None if it is damaged.
    content: bytes | None


def scan(blobs: QuerySet[Blob]) -> Iterator[Scanned]:
    """Oldest first. It passes by labels, so give what it finds only to an admin."""
    after = 0
    while page := list(blobs.filter(pk__gt=after).order_by("pk")[:_PAGE]):
        for blob in page:
            try:
                yield Scanned(blob.pk, Original(Evidence(blob=blob, size=blob.size)).read())
            except Damaged:
                yield Scanned(blob.pk, None)
        after = page[-1].pk
