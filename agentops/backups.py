"""Copies of an install. A backup is a folder whose manifest names each file with its hash."""

import hashlib
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from django.core.files.storage import default_storage

from access.errors import BadInput, Conflict
from agentops import dumps, startup
from agentops.home import DATABASE, KEYS, RESTORING, USE_LOCK, home_folder, use_home
from agentops.keys import fingerprints
from evidence.files import sync
from evidence.storage import blob_name

DUMP, MANIFEST = "postgresql.dump", "backup.json"
_BLOB = re.compile(r"blobs/\d+/[0-9a-f]{2}/[0-9a-f]+\.zst")
_REPLACED = "replaced-"
# An erasure that deletes a file before it is copied spoils a try; the next copies only what is new.
_TRIES = 5
_FILED = (
    "SELECT workspace_id, digest FROM evidence_blob b"
    " WHERE frames IS NULL AND EXISTS (SELECT 1 FROM evidence_evidence WHERE blob_id = b.id)"
)


class Manifest(msgspec.Struct):
    format: Literal["agentops-backup-1"]
    at_ms: int
    files: dict[str, str]
    # By setting, a hash of each key that was in use, wherever it was kept.
    keys: dict[str, str] = {}


@dataclass(frozen=True)
class Restored:
    paused: list[str]
    # Where this restore put the home's earlier data; and every such folder, as an earlier try may have made one.
    aside: Path | None
    replaced: list[Path]
    # The settings whose keys are not those of the backup.
    other_keys: list[str]


def _postgres_url() -> str:
    """Empty for the embedded database."""
    if (url := os.environ.get("DATABASE_URL", "")) and not url.startswith(("postgres://", "postgresql://")):
        raise BadInput("backup and restore need DATABASE_URL to name PostgreSQL, or to be unset.")
    return url


def _database_file() -> str:
    return DUMP if _postgres_url() else DATABASE


def back_up(target: Path) -> Manifest:
    home = home_folder()
    if target.exists():
        raise Conflict(f"{target} exists already. Name a new folder.")
    if not target.parent.is_dir():
        raise BadInput(f"There is no folder {target.parent}. Make it first.")
    if target.resolve().is_relative_to(home.resolve()):
        raise BadInput(f"Put the backup outside the home, {home}.")
    with _plainly("The backup failed"), tempfile.TemporaryDirectory(".part", ".backup-", target.parent) as scratch:
        (draft := Path(scratch) / "draft").mkdir(mode=0o700)
        in_use, (at_ms, blobs) = fingerprints(), _snapshot(draft)
        keys = [name for name in KEYS if (home / name).exists()]
        for name in keys:
            _copy(home / name, draft / name)
        files = {name: _sha256(draft / name) for name in (_database_file(), *keys, *blobs)}
        manifest = Manifest("agentops-backup-1", at_ms, files, in_use)
        (draft / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        _sync_all(draft)
        draft.rename(target)
        sync(target.parent)
    return manifest


def _snapshot(draft: Path) -> tuple[int, list[str]]:
    missed: set[str] = set()
    for _ in range(_TRIES):
        at_ms = time.time_ns() // 1_000_000
        (copy := draft / _database_file()).unlink(missing_ok=True)
        filed = dumps.dump(url, copy, _FILED) if (url := _postgres_url()) else _copy_embedded(copy)
        blobs = [f"blobs/{blob_name(key, digest)}" for key, digest in filed]
        missing = set()
        for name in (name for name in blobs if not (draft / name).exists()):
            try:
                with default_storage.open(name.removeprefix("blobs/")) as stored:
                    _write(draft / name, stored.read())
            except FileNotFoundError:
                missing.add(name)
        # An erased blob would have left the database by now. These are lost, and the rest must still be saved.
        if missing <= missed:
            for erased in set(draft.rglob("*.zst")) - {draft / name for name in blobs}:
                erased.unlink()
            return at_ms, [name for name in blobs if name not in missing]
        missed |= missing
    raise Conflict("Blobs keep being erased while they are copied. Wait for the erasure to end.")


def _copy_embedded(target: Path) -> list[tuple[int, bytes]]:
    with closing(sqlite3.connect(home_folder() / DATABASE, 60)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")
        return copy.execute(_FILED).fetchall()


def checked(source: Path) -> Manifest:
    with _plainly(f"{source} is not a whole backup"):
        manifest = msgspec.json.decode((source / MANIFEST).read_bytes(), type=Manifest)
        if (database := _database_file()) == DATABASE and DUMP in manifest.files:
            raise BadInput(f"{source} is a backup of PostgreSQL. Set DATABASE_URL to an empty database.")
        if database == DUMP and DATABASE in manifest.files:
            raise BadInput(f"{source} is of an embedded install. Restore it without DATABASE_URL, then use move-from.")
        for name in {database, *manifest.files}:
            if name not in (database, *KEYS) and not _BLOB.fullmatch(name):
                raise BadInput(f"{source} names a file that no backup has: {name!r:.80}.")
            if not (source / name).is_file() or _sha256(source / name) != manifest.files.get(name):
                raise BadInput(f"{source / name} has changed or is missing, so nothing was restored.")
    return manifest


def restore(source: Path, replace: bool) -> Restored:
    """Other keys do not stop it, as they may be lost for good."""
    home, manifest, url = home_folder(), checked(source), _postgres_url()
    if source.resolve().is_relative_to(home.resolve()):
        raise BadInput(f"Move the backup out of the home, {home}, first.")
    with _plainly("The restore failed"):
        use_home(alone=True)
        earlier = [it for it in home.iterdir() if it.name not in (USE_LOCK, RESTORING, "lost+found")]
        earlier = [it for it in earlier if not it.name.startswith(_REPLACED)]
        if earlier and not replace:
            raise Conflict(f"{home} holds data. Give --replace to move that aside, or set another AGENTOPS_HOME.")
        with dumps.restoring(url, source / DUMP) if url else nullcontext():
            # Until the runs are paused, this keeps every other command out.
            (home / RESTORING).touch()
            sync(home)
            aside = _set_aside(earlier) if earlier else None
            for name in {DATABASE, *KEYS} & manifest.files.keys():
                _copy(source / name, home / name)
            _sync_all(home)
            startup.start(restoring=True)
            for name in filter(_BLOB.fullmatch, manifest.files):
                with (source / name).open("rb") as blob:
                    default_storage.save(name.removeprefix("blobs/"), blob)
            from runs.audit.restored import settle_after_restore

            paused = settle_after_restore(manifest.at_ms)
            (home / RESTORING).unlink()
            sync(home)
    in_use = fingerprints()
    others = [name for name, fingerprint in manifest.keys.items() if in_use.get(name) != fingerprint]
    return Restored(paused, aside, sorted(home.glob(f"{_REPLACED}*")), others)


def _set_aside(paths: list[Path]) -> Path:
    aside = Path(tempfile.mkdtemp(prefix=_REPLACED + time.strftime("%Y%m%d-"), dir=home_folder()))
    for path in paths:
        path.rename(aside / path.name)
    return aside


@contextmanager
def _plainly(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise BadInput(f"{what}: {error}.") from None


def _copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    target.chmod(0o600)


def _write(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(0o600)
    target.write_bytes(content)


def _sync_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        if path.exists():
            sync(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
