"""Copies of an embedded home. A backup is a folder whose manifest names each file with its hash."""

import hashlib
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from access.errors import BadInput, Conflict
from agentops import startup
from agentops.home import RESTORING, USE_LOCK, home_folder, use_home
from runs.audit.files import sync

DATABASE, MANIFEST = "agentops.sqlite3", "backup.json"
_KEYS = ("secret-key", "signing-key.pem")
_BLOB = re.compile(r"blobs/\d+/[0-9a-f]{2}/[0-9a-f]+\.zst")
_REPLACED = "replaced-"
# An erasure that deletes a file before it is copied spoils a try; the next copies only what is new.
_TRIES = 5
_FILED = (
    "SELECT workspace_id, lower(hex(digest)) FROM evidence_blob b"
    " WHERE frames IS NULL AND EXISTS (SELECT 1 FROM evidence_evidence WHERE blob_id = b.id)"
)


class Manifest(msgspec.Struct):
    format: Literal["agentops-backup-1"]
    at_ms: int
    files: dict[str, str]


def require_embedded() -> None:
    if os.environ.get("DATABASE_URL"):
        raise BadInput(
            "backup and restore are for the embedded database, and DATABASE_URL is set. With PostgreSQL, run pg_dump"
            " and then copy the home's blobs folder and keys; docs/backup.md has the steps."
        )


def back_up(target: Path) -> Manifest:
    home = home_folder()
    if target.exists():
        raise Conflict(f"{target} exists already. Name a new folder.")
    if target.resolve().is_relative_to(home.resolve()):
        raise BadInput(f"Put the backup outside the home, {home}.")
    with _plainly("The backup failed"), tempfile.TemporaryDirectory(".part", ".backup-", target.parent) as scratch:
        (draft := Path(scratch) / "draft").mkdir(mode=0o700)
        at_ms, blobs = _snapshot(home, draft)
        keys = [name for name in _KEYS if (home / name).exists()]
        for name in keys:
            _copy(home / name, draft / name)
        files = {name: _sha256(draft / name) for name in (DATABASE, *keys, *blobs)}
        (draft / MANIFEST).write_bytes(msgspec.json.encode(manifest := Manifest("agentops-backup-1", at_ms, files)))
        _sync_all(draft)
        draft.rename(target)
        sync(target.parent)
    return manifest


def _snapshot(home: Path, draft: Path) -> tuple[int, list[str]]:
    for _ in range(_TRIES):
        at_ms = time.time_ns() // 1_000_000
        (draft / DATABASE).unlink(missing_ok=True)
        with closing(sqlite3.connect(home / DATABASE, 60)) as live, closing(sqlite3.connect(draft / DATABASE)) as copy:
            live.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
            blobs = [f"blobs/{key}/{digest[:2]}/{digest}.zst" for key, digest in copy.execute(_FILED)]
        missing = []
        for name in (name for name in blobs if not (draft / name).exists()):
            try:
                _copy(home / name, draft / name)
            except FileNotFoundError:
                missing.append(name)
        if not missing:
            for erased in set(draft.rglob("*.zst")) - {draft / name for name in blobs}:
                erased.unlink()
            return at_ms, blobs
    raise Conflict(f"{home / missing[0]} is missing. Wait for any erasure to end, or run `agentops verify`.")


def checked(source: Path) -> Manifest:
    with _plainly(f"{source} is not a whole backup"):
        manifest = msgspec.json.decode((source / MANIFEST).read_bytes(), type=Manifest)
        for name in {DATABASE, *manifest.files}:
            if name not in (DATABASE, *_KEYS) and not _BLOB.fullmatch(name):
                raise BadInput(f"{source} names a file that no backup has: {name!r:.80}.")
            if not (source / name).is_file() or _sha256(source / name) != manifest.files.get(name):
                raise BadInput(f"{source / name} has changed or is missing, so nothing was restored.")
    return manifest


def restore(source: Path, replace: bool) -> tuple[list[str], Path | None]:
    """Returns the runs that it paused, and where the home's earlier data now is."""
    home, manifest, aside = home_folder(), checked(source), None
    if source.resolve().is_relative_to(home.resolve()):
        raise BadInput(f"Move the backup out of the home, {home}, first.")
    with _plainly("The restore failed"):
        use_home(alone=True)
        earlier = [it for it in home.iterdir() if it.name not in (USE_LOCK, RESTORING, "lost+found")]
        earlier = [it for it in earlier if not it.name.startswith(_REPLACED)]
        if earlier and not replace:
            raise Conflict(f"{home} holds data. Give --replace to move that aside, or set another AGENTOPS_HOME.")
        # Until the runs are paused, this keeps every other command out.
        (home / RESTORING).touch()
        sync(home)
        if earlier:
            aside = Path(tempfile.mkdtemp(prefix=_REPLACED + time.strftime("%Y%m%d-"), dir=home))
            for path in earlier:
                path.rename(aside / path.name)
        for name in manifest.files:
            _copy(source / name, home / name)
        _sync_all(home)
        startup.start(restoring=True)
        from runs.audit.restored import settle_after_restore

        paused = settle_after_restore(manifest.at_ms)
        (home / RESTORING).unlink()
        sync(home)
    return paused, aside


@contextmanager
def _plainly(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise BadInput(f"{what}: {error}.") from None


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o600)


def _sync_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        if path.exists():
            sync(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
