"""Seals: the signed heads of a workspace's chains. A file is one line of JSON, then a line with its signature."""

import hashlib
import time
from pathlib import Path
from typing import Literal

import msgspec
from django.conf import settings

from access import audit
from access.actors import Actor
from access.errors import BadInput
from access.models import AuditEntry, Role, Workspace
from evidence.files import new_file
from runs.audit.keys import signing_key
from runs.audit.signatures import is_signed, public_hex
from runs.clock import now_ms
from runs.models import Run

MAX_SEAL_BYTES = 256 * 1024 * 1024
# A commit that was under way during the last seal, or made on a host with a slow clock, has an earlier time.
_OVERLAP_MS = 10 * 60 * 1000
_LOOK_SECONDS = 60.0
_next_look = 0.0


class Seal(msgspec.Struct, frozen=True):
    format: Literal["agentops-seal-1"]
    workspace: str
    at_ms: int
    public_key: str
    # Its place in its folder, and the hash of the file before it there. The first covers every run.
    number: int
    previous: str
    audit_log: tuple[int, str]
    runs: dict[str, tuple[int, str]]


def make_seal(actor: Actor, after: bytes | None = None) -> bytes:
    """Of every run; or `after` an earlier seal, of those that have changed since."""
    actor.require(Role.ADMIN, "seal the record")
    key, at_ms = signing_key(), now_ms()
    runs, number, previous = Run.objects.filter(workspace=actor.workspace), 1, ""
    if after:
        last = opened(after, public_hex(key))
        runs = runs.filter(updated_ms__gte=last.at_ms - _OVERLAP_MS)
        number, previous = last.number + 1, hashlib.sha256(after).hexdigest()
    heads = {uid: (seq, bytes(link).hex()) for uid, seq, link in runs.values_list("uid", "head_seq", "head_hash")}
    log = audit.head(actor.workspace)
    seal = Seal("agentops-seal-1", actor.workspace.uid, at_ms, public_hex(key), number, previous, log, heads)
    body = msgspec.json.encode(seal)
    return body + b"\n" + key.sign(body).hex().encode() + b"\n"


def note_seal(actor: Actor, content: bytes) -> None:
    audit.record_export(actor, "seal", f"SHA-256 {hashlib.sha256(content).hexdigest()}")


def write_seal(actor: Actor, path: Path) -> Path:
    """To a new file, or as the next of a folder's series."""
    after = None
    if path.is_dir():
        earlier = series(path, actor.workspace)
        after = read_seal(earlier[-1]) if earlier else None
        number = opened(after, public_hex(signing_key())).number if after else 0
        path /= f"{actor.workspace.uid}-{number + 1:08}.seal"
    with new_file(path) as file:
        file.write(content := make_seal(actor, after))
    note_seal(actor, content)
    return path


def series(folder: Path, workspace: Workspace) -> list[Path]:
    return sorted(folder.glob(f"{workspace.uid}-*.seal"))


def read_seal(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_SEAL_BYTES:
            raise BadInput(f"{path} is too large to be a seal.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None


def opened(content: bytes, public_key: str) -> Seal:
    body, _, signature = content.partition(b"\n")
    if not is_signed(body, signature.strip(), public_key):
        raise BadInput(f"The seal has changed, or was not signed by the key {public_key}.")
    try:
        return msgspec.json.decode(body, type=Seal)
    except msgspec.DecodeError as error:
        raise BadInput(f"This is not a seal that this release reads: {error}.") from None


def last_seal(actor: Actor) -> AuditEntry | None:
    return audit.entries(actor).filter(action="export.seal").first()


def tick() -> None:
    global _next_look
    if settings.AGENTOPS_SEAL_DIR and time.monotonic() >= _next_look:
        _next_look = time.monotonic() + min(_LOOK_SECONDS, settings.AGENTOPS_SEAL_SECONDS)
        write_due(Path(settings.AGENTOPS_SEAL_DIR).expanduser())


def write_due(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    refusals = []
    for workspace in Workspace.objects.all():
        earlier = series(folder, workspace)
        if not earlier or time.time() - earlier[-1].stat().st_mtime >= settings.AGENTOPS_SEAL_SECONDS:
            try:
                write_seal(Actor(workspace, Role.ADMIN, ""), folder)
            except BadInput as refusal:
                refusals.append(f"{workspace.slug}: {refusal}")
    if refusals:
        raise BadInput(" ".join(refusals))
