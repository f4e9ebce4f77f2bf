"""Reading evidence by range, without ever unpacking more frames than the range touches."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import IO

from django.core.files.storage import default_storage
from django.db import connections

from access.actors import Actor
from access.errors import NotFound, Refusal
from access.models import Workspace
from evidence.clearance import clearance_of, current_reader, require_clearance
from evidence.frames import FRAME_BYTES, Frame, decompress, read_table
from evidence.models import Evidence
from evidence.storage import blob_name

REF_PATTERN = "ev_[a-z2-7]{12}"
# Below every database's limit on the parameters of one statement.
_BATCH = 500


class Damaged(Refusal):
    pass


class Original:
    """The bytes behind one reference. An erased one reads as empty, as does one that the reader may not see."""

    def __init__(self, evidence: Evidence) -> None:
        if evidence.label and evidence.label > current_reader().clearance and not evidence.erased:
            evidence.blob, evidence.withheld = None, True
        self.evidence = evidence
        self.size = 0 if evidence.erased else evidence.size

    @cached_property
    def _frames(self) -> list[Frame]:
        try:
            frames = read_table(bytes(self.evidence.blob.frame_table)) if self.evidence.blob else []
        except ValueError as error:
            raise self._damaged(str(error)) from None
        if len(frames) != -(-self.size // FRAME_BYTES):
            raise self._damaged("its size and its frame table disagree")
        return frames

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else min(end, self.size)
        if start >= end:
            return
        if self.evidence.label:
            current_reader().note(self.evidence.ref, self.evidence.label)
        try:
            with self._open() as stored:
                for number in range(start // FRAME_BYTES, (end - 1) // FRAME_BYTES + 1):
                    frame, base = self._frames[number], number * FRAME_BYTES
                    stored.seek(frame.position)
                    chunk = decompress(stored.read(frame.stored_size))
                    if len(chunk) != min(FRAME_BYTES, self.size - base):
                        raise ValueError("a frame has the wrong length")
                    yield chunk[max(start - base, 0) : end - base]
        except FileNotFoundError:
            raise self._damaged("its file is missing") from None
        except ValueError as error:
            raise self._damaged(str(error)) from None

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.chunks(start, end))

    def find(self, needle: bytes, start: int = 0) -> int | None:
        """The offset of the first match at or after `start`, whatever the case of its ASCII letters."""
        needle, carried = needle.lower(), b""
        for chunk in self.chunks(start):
            text = carried + chunk.lower()
            if (found := text.find(needle)) >= 0:
                return start - len(carried) + found
            start += len(chunk)
            carried = text[max(len(text) - len(needle) + 1, 0) :]
        return None

    def line_at(self, offset: int) -> int:
        """The number, from 1, of the line that holds this byte."""
        if not self.size:
            return 1
        number = min(offset, self.size - 1) // FRAME_BYTES
        return self._frames[number].lines_before + self.read(number * FRAME_BYTES, offset).count(b"\n") + 1

    def offset_of_line(self, line: int) -> int:
        """Where that line starts; the size if there are fewer lines."""
        if line <= 1:
            return 0
        for number, frame in enumerate(self._frames):
            if line - 1 <= frame.lines_before + frame.line_breaks:
                base = number * FRAME_BYTES
                rest = self.read(base, base + FRAME_BYTES)
                return base + len(rest) - len(rest.split(b"\n", line - 1 - frame.lines_before)[-1])
        return self.size

    def _open(self) -> IO[bytes]:
        blob = self.evidence.blob
        assert blob is not None
        if blob.frames is not None:
            return io.BytesIO(blob.frames)
        return default_storage.open(blob_name(blob.workspace_id, bytes(blob.digest)))

    def _damaged(self, why: str) -> Damaged:
        return Damaged(f"Evidence {self.evidence.ref} is damaged: {why}.")


def originals(workspace: Workspace, refs: Iterable[str]) -> dict[str, Original]:
    """For code that holds references from the record. What a person asks for goes through `open_evidence`."""
    found = {}
    for batch in _batches(refs):
        for evidence in Evidence.objects.filter(workspace=workspace, ref__in=batch).select_related("blob"):
            found[evidence.ref] = Original(evidence)
    return found


def _batches(refs: Iterable[str]) -> Iterator[list[str]]:
    wanted = iter({ref for ref in refs if re.fullmatch(REF_PATTERN, ref)})
    while batch := list(islice(wanted, _BATCH)):
        yield batch


def _single_frames(workspace: Workspace, refs: Iterable[str]) -> dict[str, tuple[bytes, int]]:
    """Plain SQL for the usual text of a prompt. What is large, lost or withheld is left to `Original`."""
    found = {}
    for batch in _batches(refs):
        with connections["default"].cursor() as cursor:
            cursor.execute(
                "SELECT e.ref, e.size, e.label, b.frames"
                " FROM evidence_evidence e JOIN evidence_blob b ON b.id = e.blob_id"
                " WHERE e.workspace_id = %s AND e.size <= %s AND e.label <= %s AND b.frames IS NOT NULL"
                f" AND e.ref IN ({', '.join(['%s'] * len(batch))})",
                [workspace.pk, FRAME_BYTES, int(current_reader().clearance), *batch],
            )
            for ref, size, label, frame in cursor.fetchall():
                with suppress(ValueError):
                    if len(content := decompress(frame)) == size:
                        found[ref] = content, label
    return found


def open_evidence(actor: Actor, ref: str) -> Original:
    if (original := originals(actor.workspace, [ref]).get(ref)) is None:
        raise NotFound(f"There is no evidence {ref!r}. A reference looks like ev_k3v5q2m7xw4d.")
    require_clearance(actor, original.evidence.label, f"Evidence {ref}")
    return original


def heads(actor: Actor, refs: Iterable[str | None], size: int) -> dict[str, bytes]:
    """The first bytes of many references at once, for lists. Each that is erased or withheld gives a word for that."""
    found, clearance = {}, clearance_of(actor)
    for ref, original in originals(actor.workspace, filter(None, refs)).items():
        try:
            loss = "withheld" if original.evidence.label > clearance else original.evidence.loss
            found[ref] = f"[{loss}]".encode() if loss else original.read(0, size)
        except Damaged:
            continue
    return found


class Texts:
    """Ranges of many references, fetched in bulk and remembered until `forget`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._originals: dict[str, Original] = {}
        self._contents: dict[str, bytes] = {}
        # Of those that are loaded and have one. Loading is not yet reading.
        self._labels: dict[str, int] = {}

    def preload(self, refs: Iterable[str]) -> None:
        missing = [ref for ref in refs if ref not in self._contents and ref not in self._originals]
        if missing:
            for ref, (content, label) in _single_frames(self._workspace, missing).items():
                self._contents[ref] = content
                if label:
                    self._labels[ref] = label
            self._originals.update(originals(self._workspace, [ref for ref in missing if ref not in self._contents]))

    def remember(self, ref: str, content: bytes) -> None:
        self._contents[ref] = content

    def forget(self) -> None:
        self._originals.clear()
        self._contents.clear()
        self._labels.clear()

    def loss(self, ref: str) -> str:
        """Why a read of it gave None."""
        return (ref in self._originals and self._originals[ref].evidence.loss) or "erased"

    def __call__(self, ref: str, start: int = 0, end: int | None = None) -> bytes | None:
        """None when it has been erased, or is withheld from this reader."""
        if ref not in self._contents:
            self.preload([ref])
        if ref not in self._contents:
            if (original := self._originals.get(ref)) is None:
                raise Damaged(f"Evidence {ref} is missing from the store.")
            if original.evidence.erased:
                return None
            if original.size > FRAME_BYTES:
                return original.read(start, end)
            self._contents[ref] = original.read()
        if label := self._labels.get(ref):
            current_reader().note(ref, label)
        return self._contents[ref][start:end]
