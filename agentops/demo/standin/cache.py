"""DeepSeek's prefix cache: a hit covers a whole stored unit.

A unit is stored at the end of a request's input, at the end of its output, and at a prefix that two requests shared.
DeepSeek also stores units at intervals in long text; their size is unpublished, so they are left out.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import NamedTuple

BLOCK_TOKENS = 128
# About 25 MB, which holds hundreds of long runs at once.
MAX_PREFIXES = 100_000


class Prefix(NamedTuple):
    digest: bytes
    tokens: int


class PrefixCache:
    def __init__(self, count_tokens: Callable[[str], int], capacity: int = MAX_PREFIXES) -> None:
        self._count_tokens = count_tokens
        self._capacity = capacity
        self._seen: OrderedDict[bytes, int] = OrderedDict()  # Tokens by digest, least recently used first.
        self._units: set[bytes] = set()
        self._lock = threading.Lock()

    def measure(self, scope: str, pieces: Iterable[str]) -> list[Prefix]:
        """Every prefix of a prompt, shortest first. Prompts in different scopes share none."""
        prefix = Prefix(scope.encode(), 0)
        return [prefix := self.extend(prefix, piece) for piece in pieces]

    def extend(self, prefix: Prefix, piece: str) -> Prefix:
        digest = hashlib.sha256(prefix.digest + piece.encode(errors="surrogatepass")).digest()
        known = self._seen.get(digest)
        return Prefix(digest, prefix.tokens + self._count_tokens(piece) if known is None else known)

    def serve(self, prompt: list[Prefix], with_output: Prefix) -> int:
        """Returns the prompt's cached tokens, and stores the units that this request leaves behind."""
        with self._lock:
            hit = next((prefix.tokens for prefix in reversed(prompt) if prefix.digest in self._units), 0)
            shared = next((prefix for prefix in reversed(prompt) if prefix.digest in self._seen), prompt[-1])
            self._units.update((shared.digest, prompt[-1].digest, with_output.digest))
            for prefix in (*prompt, with_output):
                self._seen[prefix.digest] = prefix.tokens
                self._seen.move_to_end(prefix.digest)
            while len(self._seen) > self._capacity:
                self._units.discard(self._seen.popitem(last=False)[0])
        return hit - hit % BLOCK_TOKENS
