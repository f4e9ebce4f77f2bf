"""A model of DeepSeek's prefix cache, at the grain of whole messages.

A hit must cover a whole stored unit. Units are stored at the end of a request's input, at the end of its output, and
at a prefix that two requests have shared. DeepSeek also stores some at fixed intervals in long text; their size is
not published, so they are left out, which counts against any policy that rewrites.
"""

from collections.abc import Hashable, Sequence

HIT_GRAIN = 128


class PrefixCache:
    def __init__(self, grain: int = HIT_GRAIN) -> None:
        self._grain = grain
        # A tree of the prefixes sent so far: a node's number, by its parent's number and its last piece.
        self._nodes: dict[tuple[int, Hashable], int] = {}
        self._units: set[int] = set()
        # The end of the latest request's input, and its tokens.
        self._end = self.tokens = 0

    def serve(self, pieces: Sequence[tuple[Hashable, int]], output: Hashable, *, extends: bool = False) -> int:
        """Each piece comes with its tokens. Returns how many were cached, and leaves the request's size in `tokens`.

        With `extends`, the pieces are only those that follow the latest request's.
        """
        node, tokens = (self._end, self.tokens) if extends else (0, 0)
        shared, hit = node, tokens
        for piece, size in pieces:
            known = (node, piece) in self._nodes
            node, tokens = self._child(node, piece), tokens + size
            if known:
                shared = node
                hit = tokens if node in self._units else hit
        self._units.update((shared, node, self._child(node, output)))
        self._end, self.tokens = node, tokens
        return hit - hit % self._grain

    def forget(self) -> None:
        self._nodes.clear()
        self._units.clear()

    def _child(self, parent: int, piece: Hashable) -> int:
        return self._nodes.setdefault((parent, piece), len(self._nodes) + 1)
