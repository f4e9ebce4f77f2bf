"""Token counts for text that the provider has not measured yet. Nothing here waits for the network."""

import base64
import math
import string
from collections.abc import Callable
from pathlib import Path

TokenCounter = Callable[[str], int]


def _kinds() -> bytes:
    """Maps each byte of UTF-8 to a letter for its kind, so that counting is a few scans in C."""
    table = bytearray(b"?" * 128 + b"~" * 64 + b"2" * 32 + b"3" * 16 + b"4" * 16)
    for kind, characters in {
        "c": string.ascii_lowercase,
        "v": "aeiouy",
        "q": "jqz",
        "U": string.ascii_uppercase,
        "d": string.digits,
        ".": string.punctuation,
        " ": " ",
        "n": "\n\r\t",
    }.items():
        for character in characters:
            table[ord(character)] = ord(kind)
    return bytes(table)


_KINDS = _kinds()
_WORDS = bytes(ord("a") if kind in b"cvqU" else ord(" ") for kind in range(256))
_NUMBERS = bytes(kind if kind in b"d" else ord(" ") for kind in range(256))


def estimate(text: str) -> int:
    """A cautious count by kind of character, fitted to DeepSeek's vocabulary."""
    kinds = b"|" + text.encode(errors="replace").translate(_KINDS)
    words = kinds.translate(_WORDS)
    # Rare letters, consonant runs and flips of case mark random strings, which split into many tokens.
    oddities = 2.5 * kinds.count(b"q") + kinds.count(b"ccc") + kinds.count(b"cU") + kinds.count(b"UU") / 2
    tokens = (
        0.75 * words.count(b" a")
        + 0.07 * words.count(b"a")
        + 0.9 * oddities
        + 0.8 * kinds.translate(_NUMBERS).count(b" d")
        + 0.34 * kinds.count(b"d")
        + 0.8 * kinds.count(b" d")
        + 0.75 * kinds.count(b".")
        + 0.95 * kinds.count(b"n")
        + 0.1 * kinds.count(b"  ")
        + 1.2 * kinds.count(b"?")
    )
    if not text.isascii():
        tokens += 0.6 * kinds.count(b"2") + 1.15 * kinds.count(b"3") + 3 * kinds.count(b"4")
    return math.ceil(tokens)


# How text is split before merging. Runs are bounded, as tiktoken's merging is quadratic in a run's length.
_PIECES = r"\p{N}{1,3}|[^\r\n\p{L}\p{N}]?\p{L}{1,64}| ?[^\s\p{L}\p{N}]{1,64}[\r\n]{0,8}|\s{1,64}"
# DeepSeek's vocabulary gives up to 8% more tokens than OpenAI's for code and JSON.
_VOCABULARY_MARGIN = 1.08


def vocabulary_counter(path: Path) -> TokenCounter:
    """Counts with tiktoken and a `.tiktoken` vocabulary file. Raises ValueError when the file is not one."""
    import tiktoken

    ranks = {
        base64.b64decode(token, validate=True): int(rank)
        for token, rank in map(bytes.split, filter(None, path.read_bytes().splitlines()))
    }
    if any(bytes([byte]) not in ranks for byte in range(256)) or len(set(ranks.values())) != len(ranks):
        raise ValueError("it does not give each byte a token of its own")
    encoding = tiktoken.Encoding(path.stem, pat_str=_PIECES, mergeable_ranks=ranks, special_tokens={})
    return lambda text: math.ceil(len(encoding.encode_ordinary(text)) * _VOCABULARY_MARGIN)
