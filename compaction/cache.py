"""A model of DeepSeek's prefix cache, at the grain of whole messages.

A hit must cover a whole stored unit. Units are stored at the end of a request's input, at the end of its output, and
at a prefix that two requests have shared. DeepSeek also stores some at fixed intervals in long text; their size is
not published, so they are left out, which counts against any policy that rewrites.
"""

from collections.abc import Hashable, Sequence
from itertools import accumulate

HIT_GRAIN = 128


class PrefixCache:
    def __init__(self) -> None:
        # A tree of the prefixes sent so far: a node's number, by its parent's number and its last piece.
        self._nodes: dict[tuple[int, Hashable], int] = {}
        self._units: set[int] = set()

    def serve(self, pieces: Sequence[tuple[Hashable, int]], output: Hashable) -> int:
        """Each piece of the request comes with its tokens. Returns how many of them were cached."""
        node = shared = hit = 0
        for (piece, _), tokens in zip(pieces, accumulate(size for _, size in pieces), strict=True):
            known = (node, piece) in self._nodes
            node = self._child(node, piece)
            if known:
                shared = node
                hit = tokens if node in self._units else hit
        self._units.update((shared, node, self._child(node, output)))
        return hit - hit % HIT_GRAIN

    def _child(self, parent: int, piece: Hashable) -> int:
        return self._nodes.setdefault((parent, piece), len(self._nodes) + 1)
