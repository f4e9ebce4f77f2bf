"""Putting evidence in the store: the slow work first, then a quick insert inside the caller's transaction."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.backends.utils import CursorWrapper

from access.batches import Batch, batched
from access.ids import new_id
from access.labels import Label
from access.models import Workspace
from access.secrets.screening import Screened
from evidence.frames import compress
from evidence.storage import blob_name

TEXT = "text/plain"
JSON = "application/json"
BINARY = "application/octet-stream"
# Above this, compressed, a row would be read whole for every range, so the blob goes to a file.
MAX_INLINE_BYTES = 64 * 1024


@dataclass(slots=True)
class Draft:
    ref: str
    content: bytes
    media_type: str
    sources: Sequence[str]
    salt: bytes
    salted_digest: bytes
    blob_digest: bytes
    frame_table: bytes
    frames: bytes | None
    label: int = 0
    # The secrets that were taken out of it, by rule; and the text with those that a rule keeps.
    redacted: Mapping[str, int] | None = None
    original: "Draft | None" = None
    run_key: int | None = None
    seq: int | None = None


def salted_digest(salt: bytes, content_hash: bytes) -> bytes:
    return hashlib.sha256(salt + content_hash).digest()


def blob_digest_of(workspace: Workspace, content: bytes) -> bytes:
    """What `prepare` would file these bytes under."""
    return workspace.digest(hashlib.sha256(content).digest())


def prepare(workspace: Workspace, content: bytes | str, media_type: str = TEXT, sources: Sequence[str] = ()) -> Draft:
    """Hashes and compresses, and files a large blob. Text keeps its lone surrogates."""
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    content_hash = hashlib.sha256(content).digest()
    blob_digest = workspace.digest(content_hash)
    frames, table = compress(content)
    inline = len(frames) <= MAX_INLINE_BYTES
    if not inline and not default_storage.exists(name := blob_name(workspace.pk, blob_digest)):
        default_storage.save(name, ContentFile(frames))
    salt = os.urandom(16)
    return Draft(
        ref=new_id("ev"),
        content=content,
        media_type=media_type,
        sources=sources,
        salt=salt,
        salted_digest=salted_digest(salt, content_hash),
        blob_digest=blob_digest,
        frame_table=table,
        frames=frames if inline else None,
    )


def prepare_screened(workspace: Workspace, screened: Screened, media_type: str, sources: Sequence[str] = ()) -> Draft:
    draft = prepare(workspace, screened.content, media_type, sources)
    draft.label, draft.redacted = screened.label, screened.found
    if screened.original is not None:
        draft.original = prepare(workspace, screened.original, media_type)
        draft.original.label = Label.SECRET
    return draft


def insert_blobs(batch: Batch, workspace: Workspace, drafts: Sequence[Draft]) -> None:
    # In one order, so that two transactions with the same new blobs cannot deadlock.
    ordered = sorted(drafts, key=lambda draft: draft.blob_digest)
    batch.add(
        "INSERT INTO evidence_blob (workspace_id, digest, size, frame_table, frames) VALUES (%s, %s, %s, %s, %s)"
        " ON CONFLICT (workspace_id, digest) DO NOTHING",
        [(workspace.pk, d.blob_digest, len(d.content), d.frame_table, d.frames) for d in ordered],
    )
    for draft in (draft for draft in drafts if draft.frames is None):
        # An erasure may have deleted the file since `prepare` found it; from its row to the commit, none can.
        batch.send()
        if not default_storage.exists(name := blob_name(workspace.pk, draft.blob_digest)):
            default_storage.save(name, ContentFile(compress(draft.content)[0]))


def insert(cursor: CursorWrapper, workspace: Workspace, drafts: Sequence[Draft]) -> None:
    with batched(cursor) as batch:
        add_to(batch, workspace, drafts)


def add_to(batch: Batch, workspace: Workspace, drafts: Sequence[Draft]) -> None:
    """Plain SQL, as this is on the path of every step."""
    key = workspace.pk
    insert_blobs(batch, workspace, drafts)
    batch.add(
        "INSERT INTO evidence_evidence"
        " (ref, workspace_id, blob_id, salt, size, media_type, label, sources, run_key, seq)"
        " VALUES (%s, %s, (SELECT id FROM evidence_blob WHERE workspace_id = %s AND digest = %s),"
        " %s, %s, %s, %s, %s, %s, %s)",
        [
            (
                d.ref,
                key,
                key,
                d.blob_digest,
                d.salt,
                len(d.content),
                d.media_type,
                int(d.label),
                " ".join(d.sources),
                d.run_key,
                d.seq,
            )
            for d in drafts
        ],
    )
