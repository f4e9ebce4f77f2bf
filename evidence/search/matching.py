"""Finding a query in evidence. The index only rules text out; a match is always one in the bytes."""

from collections.abc import Sequence

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from access.models import Workspace
from evidence.frames import FRAME_BYTES
from evidence.models import Evidence
from evidence.reading import Original
from evidence.search import postings
from evidence.search.indexing import unindexed_from
from evidence.search.pieces import frames_in, hashed, read_piece
from evidence.search.terms import Passage, Query

# The longest terms are the rarest, and more would hardly narrow a search.
_MOST_TERMS = 16


class Matcher:
    """One query in one workspace. It reads a blob once, however often it occurs, and counts what it has read."""

    def __init__(self, workspace: Workspace, query: Query) -> None:
        self._query = query
        self._hashes = set(hashed(workspace, sorted(query.terms, key=lambda term: (-len(term), term))[:_MOST_TERMS]))
        # Read before the index is, so that nothing falls between the two while a worker moves on.
        self._unindexed_from = unindexed_from()
        self._found: dict[int, tuple[int, int] | None] = {}
        self.bytes_read = 0

    def few_blobs(self, most: int) -> list[int] | None:
        """The blobs that may match; None if the index names more than this many pieces."""
        if not self._hashes:
            return None
        blobs = postings.blobs_with(self._hashes, self._unindexed_from, most + 1)
        return blobs if len(blobs) <= most else None

    def narrowed(self, evidence: QuerySet[Evidence]) -> QuerySet[Evidence]:
        if not self._hashes:
            return evidence
        return evidence.filter(blob__in=RawSQL(*postings.blobs_query(self._hashes, self._unindexed_from)))

    def first_match(self, original: Original) -> tuple[int, int] | None:
        if (blob_key := original.evidence.blob_id) is None:
            return None
        if blob_key not in self._found:
            self._found[blob_key] = self._search(original, self._frames(blob_key, original.size))
        return self._found[blob_key]

    def _frames(self, blob_key: int, size: int) -> Sequence[int]:
        if size > FRAME_BYTES and self._hashes and blob_key < self._unindexed_from:
            return postings.frames_with(self._hashes, blob_key)
        return range(frames_in(size))

    def _search(self, original: Original, frames: Sequence[int]) -> tuple[int, int] | None:
        for frame in frames:
            piece = read_piece(original, frame)
            self.bytes_read += len(piece.content)
            found = Passage(piece.content).find(self._query, piece.lead)
            # One that starts in the overlap is the next piece's, which can see where its last word ends.
            if found and found[0] < piece.lead + FRAME_BYTES:
                return piece.offset + found[0], piece.offset + found[1]
        return None
