"""What a word is, and what a query matches. The index and the check against the bytes both go by this.

A change here needs a migration that clears the index.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from access.errors import BadInput

MAX_QUERY_CHARACTERS = 200

# Scripts with no spaces between words: Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
_LETTER = rf"[^\W\d_{_UNSPACED}]"
# Letters and digits part, so that 2026-07-01 is found in 2026-07-01T09:00.
# A hash stays whole, as its many parts would double the index of a log.
_HASH = "(?<![a-z0-9])[0-9a-f]{16,}+(?![a-z])"
_WORD = re.compile(rf"{_HASH}|{_LETTER}+|\d+")
_ASCII_WORD = re.compile(f"{_HASH}|[a-z]+|[0-9]+")
# Enough to tell whether a match's first or last word is part of a hash.
_CONTEXT_CHARACTERS = 130
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# JSON's escapes, of which a reply's arguments have two layers, and a terminal's colours.
_ESCAPE = re.compile(
    r"(?:\x1b|\\{1,8}u001[bB])\[[0-9;]*[mK]"
    r"|\\{1,8}(?:u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[nrt\"/])"
)
_BACKSLASHES = re.compile(r"\\+")
# Random bytes are about half UTF-8.
_LEAST_TEXT = 0.6
_SAMPLE_BYTES = 4096


def fold(text: str) -> str:
    """Lower case, with as many characters as before."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _meaning(escape: re.Match[str]) -> str:
    return "" if "[" in escape[0] else str(json.loads('"' + _BACKSLASHES.sub(r"\\", escape[0]) + '"'))


_COMMON = {"\\n": "\n", '\\"': '"', "\\t": "\t", "\\\\n": "\n"}


def unescaped(text: str) -> str:
    if "\\" not in text and "\x1b" not in text:
        return text
    return _ESCAPE.sub(lambda escape: _COMMON.get(escape[0]) or _meaning(escape), text)


def _words(folded: str) -> set[str]:
    if folded.isascii():
        return set(_ASCII_WORD.findall(folded))
    words = set(_WORD.findall(folded))
    for run in set(_UNSPACED_RUN.findall(folded)):
        words.update(run, map(str.__add__, run, run[1:]))
    return words


class Passage:
    """Bytes, read both as written and with escapes resolved: only a reader knows what the \\n in C:\\new is."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._written = "" if _is_binary(content) else content.decode(errors="surrogateescape")

    def terms(self) -> set[str]:
        meant = unescaped(self._written)
        return _words(fold(self._written)) | (_words(fold(meant)) if meant != self._written else set())

    def find(self, query: "Query", start: int = 0) -> tuple[int, int] | None:
        """The bytes of the first match from that byte on."""
        # A character that `start` cuts counts as one.
        skip = len(self._content[:start].decode(errors="replace"))
        spans = []
        if span := next(query.matches(fold(self._written), skip), None):
            spans.append(span)
        meant = unescaped(self._written)
        if meant != self._written:
            matches = (self._as_written(*span) for span in query.matches(fold(meant)))
            if span := next((span for span in matches if span[0] >= skip), None):
                spans.append(span)
        if not spans:
            return None
        low, high = (len(self._written[:edge].encode(errors="surrogateescape")) for edge in min(spans))
        return low, high

    def _as_written(self, low: int, high: int) -> tuple[int, int]:
        gained = before = 0
        for escape in _ESCAPE.finditer(self._written):
            if (at := escape.start() - gained) >= high:
                break
            size = 0 if "[" in escape[0] else 1
            gained += len(escape[0]) - size
            if at + size <= low:
                before = gained
        return low + before, high + gained


def _is_binary(content: bytes) -> bool:
    samples = content[:_SAMPLE_BYTES], content[-_SAMPLE_BYTES:]
    return len(content) > 64 and all(len(s.decode(errors="ignore").encode()) < _LEAST_TEXT * len(s) for s in samples)


@dataclass(frozen=True)
class Query:
    """Text to find as it is, but for case and the amount of white space. None of it is syntax."""

    text: str
    inside_words: bool = False

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise BadInput("Give some text to search for.")
        if len(self.text) > MAX_QUERY_CHARACTERS:
            raise BadInput(f"A search takes at most {MAX_QUERY_CHARACTERS} characters.")

    @cached_property
    def terms(self) -> set[str]:
        """Those that any text with a match has. With none, the index is no help."""
        return _words(self._folded if not self.inside_words else self._without_edge_words())

    def matches(self, folded: str, start: int = 0) -> Iterator[tuple[int, int]]:
        """Only those that the index would lead to, so that the results are the same with it and without."""
        for found in self._pattern.finditer(folded, start):
            low, high = found.span()
            if self.terms <= _words(folded[max(low - _CONTEXT_CHARACTERS, 0) : high + _CONTEXT_CHARACTERS]):
                yield low, high

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        parts = list(self._parts())
        if not self.inside_words:
            # The look back comes after the first word, as a pattern that starts with a literal is found much sooner.
            if kind := _kind(self._folded[0]):
                parts[0] += f"(?<!{kind}{parts[0]})"
            if kind := _kind(self._folded[-1]):
                parts.append(f"(?!{kind})")
        return re.compile("".join(parts))

    @property
    def _folded(self) -> str:
        return fold(self.text.strip())

    def _parts(self) -> Iterator[str]:
        for part in re.findall(r"\s+|\\+|[^\s\\]+", self._folded):
            # JSON doubles a backslash.
            yield r"\s{1,200}+" if part.isspace() else r"\\{1,8}+" if part[0] == "\\" else re.escape(part)

    def _without_edge_words(self) -> str:
        return re.sub(rf"^(?:{_LETTER}|\d)+|(?:{_LETTER}|\d)+\Z", "", self._folded)


def _kind(character: str) -> str:
    return next((kind for kind in (_LETTER, r"\d") if re.fullmatch(kind, character)), "")
