"""Imports files as runs. A file is read to its end before anything is stored, so a refusal leaves nothing behind."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePath
from typing import IO

from access.actors import Actor
from access.errors import BadInput
from access.models import Role, Workspace
from runs.audit.bundle import ends_as_bundle
from runs.ingest.decoding import Document, decode_document
from runs.ingest.notes import Notes
from runs.ingest.reading import naming, read_document
from runs.ingest.storing import Imported, Original, Progress, store
from runs.ingest.unpacking import Opener, members

__all__ = ["Imported", "Outcome", "import_file", "import_transcript"]


@dataclass(frozen=True)
class Outcome:
    name: str
    imported: Imported | None = None
    refusal: str = ""


def import_file(actor: Actor, name: str, file: IO[bytes], on_progress: Progress | None = None) -> Iterator[Outcome]:
    """One outcome for each run in it, or for each member of an archive that is refused. `file` must be seekable."""
    actor.require(Role.OPERATOR, "import a transcript")
    try:
        with naming(name):
            if ends_as_bundle(file):
                raise BadInput("it is an audit bundle. An admin imports one with `agentops import`, on the server.")
            found = members(name, file)
    except BadInput as refusal:
        yield Outcome(name, refusal=str(refusal))
        return
    for member, opener in found:
        try:
            with naming(member):
                runs = _import(actor, PurePath(member).name, opener, on_progress)
        except BadInput as refusal:
            yield Outcome(member, refusal=str(refusal))
        else:
            yield from (Outcome(member, imported) for imported in runs)


def import_transcript(actor: Actor, name: str, data: bytes) -> Imported:
    """The file's first run. Raises BadInput if that is refused."""
    first, *_ = import_file(actor, name, BytesIO(data))
    if first.imported is None:
        raise BadInput(first.refusal)
    return first.imported


def _import(actor: Actor, name: str, opener: Opener, on_progress: Progress | None) -> list[Imported]:
    notes, workspace = Notes(), actor.workspace
    with opener() as file:
        document = decode_document(file, notes)
        first, *others = read_document(document, notes)
        digest = _digest(workspace, document)
        del document
        runs = [store(actor, name, digest, first, Original.of(file), on_progress)]
    for number, transcript in enumerate(others, 2):
        transcript.warnings.append(f"The original file is kept with its first run, {runs[0].run.uid}.")
        own_digest = workspace.digest(f"{digest}#{number}".encode()).hex()
        runs.append(store(actor, f"{name}, run {number}", own_digest, transcript, None, on_progress))
    return runs


def _digest(workspace: Workspace, document: Document) -> str:
    """Of the records, and not of how they were saved."""
    hasher = workspace.hasher()
    for _, record in document.numbered():
        for piece in _pieces(record):
            hasher.update(piece.encode())
    return hasher.hexdigest()


def _pieces(value: object) -> Iterator[str]:
    """A record may be the whole file, of which no second copy is wanted in memory."""
    if not isinstance(value, dict):
        yield json.dumps(value, sort_keys=True) + "\n"
        return
    for key in sorted(value):
        items = value[key] if isinstance(value[key], list) else [value[key]]
        yield json.dumps([key, items is value[key], len(items)])
        yield from (json.dumps(item, sort_keys=True) + "," for item in items)
    yield "\n"
