"""Taking bytes out of the store. The row of each reference stays, as its tombstone."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from django.core.files.storage import default_storage
from django.db import OperationalError, connections
from django.db.models import Exists, OuterRef

from access.batches import batched
from access.models import Workspace
from access.transactions import write_transaction
from evidence import writing
from evidence.models import Blob, Erasure, Evidence
from evidence.search import indexing, postings
from evidence.storage import blob_name
from evidence.writing import Draft

# Taking a blob out of the search index means reading it, and every writer waits meanwhile.
_BATCH_BYTES = 2 * 1024 * 1024
_BATCH_BLOBS = 200
_TRIES = 20
_LOCK_MS = 200
_LOCK_NOT_AVAILABLE = "55P03"


def let_go(erasure: Erasure, gone: Collection[str], successors: Mapping[str, Draft], at_ms: int) -> None:
    """Call inside the transaction that records it, and `delete_released` after."""
    touched = Evidence.objects.filter(ref__in=[*gone, *successors])
    old_blobs = [key for key in touched.values_list("blob", flat=True) if key]
    with connections["default"].cursor() as cursor, batched(cursor) as batch:
        writing.insert_blobs(batch, erasure.workspace, list(successors.values()))
    Blob.objects.filter(pk__in=old_blobs).update(released=True)
    touched.update(blob=None, salt=None, erasure=erasure, erased_ms=at_ms)
    for ref, draft in successors.items():
        blob = Blob.objects.filter(workspace=erasure.workspace, digest=draft.blob_digest).values("pk")
        Evidence.objects.filter(ref=ref).update(blob=blob, salt=draft.salt)
    Workspace.objects.filter(pk=erasure.workspace_id).update(erased_ms=at_ms)


@contextmanager
def _without_writers() -> Iterator[None]:
    """A writer takes an existing blob or file for its own, so none may be midway while one is deleted."""
    with write_transaction():
        if (connection := connections["default"]).vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("LOCK TABLE evidence_blob IN SHARE ROW EXCLUSIVE MODE")
        yield


def delete_released() -> int:
    """One batch of the blobs that no evidence needs any more. Returns how many it looked at."""
    released = Blob.objects.filter(released=True)
    if not released.exists():
        return 0
    with _without_writers():
        needed = Exists(Evidence.objects.filter(blob=OuterRef("pk")))
        batch = list(released.annotate(needed=needed).select_related("workspace").order_by("pk")[:_BATCH_BLOBS])
        released.filter(pk__in=[blob.pk for blob in batch if blob.needed]).update(released=False)
        room = _BATCH_BYTES
        for blob in (blob for blob in batch if not blob.needed):
            indexing.remove(blob)
            room -= blob.size
            # The file goes first: after a crash the row is still there to say what was left undone.
            if blob.frames is None:
                default_storage.delete(blob_name(blob.workspace_id, bytes(blob.digest)))
            blob.delete()
            if room <= 0:
                break
    return len(batch)


def delete_stray_files(workspace: Workspace) -> int:
    """A large blob is filed before its commit, which a crash may have forestalled."""
    deleted = 0
    for folder in _listed(str(workspace.pk))[0]:
        with _without_writers():
            names = {f"{workspace.pk}/{folder}/{name}" for name in _listed(f"{workspace.pk}/{folder}")[1]}
            start = bytes.fromhex(folder)
            filed = Blob.objects.filter(workspace=workspace, digest__range=(start, start + b"\xff" * 16), frames=None)
            for name in names - {blob_name(workspace.pk, bytes(d)) for d in filed.values_list("digest", flat=True)}:
                default_storage.delete(name)
                deleted += 1
    return deleted


def _listed(folder: str) -> tuple[list[str], list[str]]:
    with suppress(FileNotFoundError):
        return default_storage.listdir(folder)
    return [], []


def rewrite_database(tables: Collection[str]) -> bool:
    """Leaves no deleted row in a free page. False if a long reader, such as a backup, has kept old pages."""
    connection = connections["default"]
    if connection.vendor == "postgresql":
        return all(map(_rewrite_table, [postings.TABLE, *tables]))
    postings.purge()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    return empty_log()


def _rewrite_table(table: str) -> bool:
    """Everyone queues behind a request for its lock, so that is never left standing."""
    connection = connections["default"]
    with connection.cursor() as cursor:
        cursor.execute(f"SET lock_timeout = {_LOCK_MS}")
        try:
            for _ in range(_TRIES):
                try:
                    cursor.execute(f"VACUUM FULL {connection.ops.quote_name(table)}")
                except OperationalError as error:
                    if getattr(error.__cause__, "sqlstate", "") != _LOCK_NOT_AVAILABLE:
                        raise
                    time.sleep(_LOCK_MS / 1000)
                else:
                    return True
        finally:
            cursor.execute("RESET lock_timeout")
    return False


def empty_log() -> bool:
    """SQLite's log holds the pages as they were before a deletion. False if a long reader still needs them."""
    connection = connections["default"]
    with connection.cursor() as cursor:
        for _ in range(_TRIES):
            if connection.vendor != "sqlite" or not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                return True
            time.sleep(0.1)
    return False
