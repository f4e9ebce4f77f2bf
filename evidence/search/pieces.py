"""A blob is indexed and searched a frame at a time, so that a match in a large one costs one frame's reading."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from access.models import Workspace
from evidence.frames import FRAME_BYTES
from evidence.reading import Original

# A piece reaches this far into the next frame, which bounds a match that crosses into it.
OVERLAP_BYTES = 4096
# And this far back, to tell whether its first word starts there.
LEAD_BYTES = 32
# Three bytes are too few to tell which word a hash came from, and enough for few false candidates.
_HASH_BYTES = 3
# Stands for the terms of a piece that could not be read. Every search checks such a piece.
UNREAD = 0

# A small blob's key is its own, so that keys are close together and their differences take a byte each.
LARGE = 1 << 60
FRAME_BITS = 16


@dataclass(frozen=True)
class Piece:
    frame: int
    # The offset of the content, and how much of it comes before the frame.
    offset: int
    lead: int
    content: bytes


def frames_in(size: int) -> int:
    return -(-size // FRAME_BYTES)


def piece_key(blob_key: int, size: int, frame: int) -> int:
    return blob_key if size <= FRAME_BYTES else LARGE + (blob_key << FRAME_BITS) + frame


def read_piece(original: Original, frame: int) -> Piece:
    start = frame * FRAME_BYTES
    offset = max(start - LEAD_BYTES, 0)
    return Piece(frame, offset, start - offset, original.read(offset, start + FRAME_BYTES + OVERLAP_BYTES))


def hashed(workspace: Workspace, terms: Iterable[str]) -> Iterator[int]:
    keyed = workspace.hasher()
    keyed.update(b"term:")
    for term in terms:
        hasher = keyed.copy()
        hasher.update(term.encode(errors="surrogatepass"))
        yield int.from_bytes(hasher.digest()[:_HASH_BYTES]) or UNREAD + 1
