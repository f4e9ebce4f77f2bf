"""The move itself. The rows arrive in one commit, after their blobs, so a move that is cut short can be repeated."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.core.files.storage import default_storage

from access import audit
from access.actors import COMMAND_LINE, Actor
from access.errors import Conflict
from access.models import Role, Workspace
from access.transactions import write_transaction
from agentops.moving import keys, tables
from agentops.moving.source import read_only_uri
from evidence.models import Blob
from evidence.search import indexing
from evidence.storage import blob_name
from runs.audit.checking import check_record
from runs.audit.problems import Verdict

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Moved:
    rows: int
    blobs: int
    verdict: Verdict


def move(source: Path, progress: Callable[[str], Progress]) -> Moved:
    with tables.opened(read_only_uri(source)):
        tables.require_empty()
        keys.require_same(source)
        _require_own_store()
        blobs = _copy_blobs(source, progress("Blobs"))
        with write_transaction():
            rows = tables.copy_rows(progress("Rows"))
            for workspace in Workspace.objects.all():
                audit.append(workspace, COMMAND_LINE, "install.moved", f"to PostgreSQL, from {source}")
    indexing.clear()
    indexed, total = progress("Search index"), Blob.objects.order_by("pk").values_list("pk", flat=True).last() or 0
    while indexing.index_batch():
        indexed(min(indexing.unindexed_from(), total), total)
    verdict = Verdict()
    for workspace in Workspace.objects.all():
        found = check_record(Actor(workspace, Role.ADMIN, COMMAND_LINE), None, progress=progress("Events"))
        verdict.runs, verdict.events = verdict.runs + found.runs, verdict.events + found.events
        verdict.problems += found.problems
        verdict.lines += found.lines
    return Moved(rows, blobs, verdict)


def _require_own_store() -> None:
    """An erasure deletes every blob that its own database does not know, so two installs cannot share a store."""
    ours = Blob.objects.using(tables.SOURCE)
    with suppress(FileNotFoundError):
        for key in filter(str.isdecimal, default_storage.listdir("")[0]):
            for folder in default_storage.listdir(key)[0]:
                for name in (it for it in default_storage.listdir(f"{key}/{folder}")[1] if it.endswith(".zst")):
                    with suppress(ValueError):
                        if ours.filter(workspace=int(key), digest=bytes.fromhex(name.removesuffix(".zst"))).exists():
                            continue
                    raise Conflict(f"The blob store holds {key}/{folder}/{name}, of another install. Name a new one.")


def _copy_blobs(source: Path, progress: Progress) -> int:
    filed = Blob.objects.using(tables.SOURCE).filter(frames=None).values_list("workspace", "digest")
    total, copied = filed.count(), 0
    for key, digest in filed.iterator():
        # One that is not there may be in this same bucket already. If not, the check at the end names it.
        if (path := source / "blobs" / (name := blob_name(key, bytes(digest)))).exists():
            with path.open("rb") as blob:
                default_storage.save(name, blob)
            progress(copied := copied + 1, total)
    return copied
