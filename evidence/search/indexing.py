"""Keeping the search index, off the path of any step. A batch and the record of its progress are one commit."""

import time
from collections.abc import Iterator

from django.db.models import F

from access.models import Workspace
from access.transactions import write_transaction
from evidence.models import Blob, Evidence
from evidence.reading import Damaged, Original
from evidence.search import postings
from evidence.search.models import IndexProgress
from evidence.search.pieces import UNREAD, frames_in, hashed, piece_key, read_piece
from evidence.search.terms import Passage

# A batch holds SQLite's write lock for some tens of milliseconds.
BATCH_BYTES = 512 * 1024
BATCH_BLOBS = 200
_ROW = 1


def unindexed_from() -> int:
    """Every blob with a lower key is wholly in the index."""
    return IndexProgress.objects.filter(pk=_ROW).values_list("blob_key", flat=True).first() or 0


def catch_up(seconds: float | None = None) -> None:
    """Until nothing is left, or a batch ends after this long."""
    began = time.monotonic()
    while index_batch() and (seconds is None or time.monotonic() - began < seconds):
        pass


def index_batch() -> bool:
    """False when there was nothing to do, or another worker did it first."""
    if (progress := IndexProgress.objects.filter(pk=_ROW).first()) is None:
        clear()
        return True
    waiting = Blob.objects.filter(pk__gte=progress.blob_key).order_by("pk")
    keys = list(waiting.values_list("pk", flat=True)[:BATCH_BLOBS])
    if not keys or not postings.all_committed():
        return False
    blobs = list(waiting.filter(pk__lte=keys[-1])[:BATCH_BLOBS])
    entries, (blob_key, frame) = _batch(blobs, progress)
    with write_transaction():
        unchanged = IndexProgress.objects.filter(pk=_ROW, turn=progress.turn)
        if not unchanged.update(blob_key=blob_key, frame=frame, turn=progress.turn + 1):
            return False
        postings.add(entries)
    return True


def _batch(blobs: list[Blob], progress: IndexProgress) -> tuple[list[postings.Entry], tuple[int, int]]:
    workspaces = Workspace.objects.in_bulk({blob.workspace_id for blob in blobs})
    entries: list[postings.Entry] = []
    after, read = (progress.blob_key, progress.frame), 0
    for blob in blobs:
        first = progress.frame if blob.pk == progress.blob_key else 0
        for frame, (entry, size) in enumerate(_entries(workspaces[blob.workspace_id], blob, first), first + 1):
            entries.append(entry)
            if (read := read + size) >= BATCH_BYTES:
                return entries, (blob.pk, frame) if frame < frames_in(blob.size) else (blob.pk + 1, 0)
        after = blob.pk + 1, 0
    return entries, after


def _entries(workspace: Workspace, blob: Blob, first: int = 0) -> Iterator[tuple[postings.Entry, int]]:
    original = Original(Evidence(blob=blob, size=blob.size))
    for frame in range(first, frames_in(blob.size)):
        key = piece_key(blob.pk, blob.size, frame)
        try:
            content = read_piece(original, frame).content
        except (Damaged, OSError):
            yield (key, [UNREAD]), 0
        else:
            yield (key, set(hashed(workspace, Passage(content).terms()))), len(content)


def remove(blob: Blob) -> None:
    """Call it in the transaction that deletes the blob, while its bytes can be read. For a damaged one, `clear`."""
    IndexProgress.objects.filter(pk=_ROW).update(turn=F("turn") + 1)
    postings.remove([entry for entry, _ in _entries(blob.workspace, blob)])


def clear() -> None:
    """Empties the index, which the sweeper then builds again. Searches read the bytes meanwhile."""
    with write_transaction():
        IndexProgress.objects.get_or_create(pk=_ROW)
        IndexProgress.objects.filter(pk=_ROW).update(blob_key=0, frame=0, turn=F("turn") + 1)
        postings.clear()
