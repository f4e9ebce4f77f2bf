"""Finding one text in bytes however they spell it, and blacking it out without moving any other byte."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from access.errors import BadInput
from access.secrets.patterns import Range, compiled

LEAST_CHARACTERS = 4
MOST_CHARACTERS = 500
_SPACE = r"(?:\s|\\+[nrt]|%20|%0[AaDd]|\+|\xc2\xa0|\\+u00[Aa]0|&nbsp;)+"


@dataclass(frozen=True)
class Wanted:
    """In any case and spacing; plain, or escaped for JSON (at any depth), a URL or HTML; in UTF-8 or UTF-16."""

    text: str
    mask: str

    def __post_init__(self) -> None:
        if not LEAST_CHARACTERS <= len(self.text) <= MOST_CHARACTERS:
            raise BadInput(f"The text to erase has {LEAST_CHARACTERS} to {MOST_CHARACTERS} characters.")
        if self.mask in self.text or not any(map(str.isalnum, self.text)):
            raise BadInput("The text to erase needs a letter or a digit, and cannot hold the mark of an erasure.")
        if re.search("[\0\ud800-\udfff]", self.text):
            raise BadInput("The text to erase holds a NUL or bytes that are not UTF-8. Save it as UTF-8.")

    @cached_property
    def _pattern(self) -> str:
        forms = dict.fromkeys([self.text, *(unicodedata.normalize(form, self.text) for form in ("NFC", "NFD"))])
        narrow = ["".join(_SPACE if part.isspace() else _spellings(part) for part in _parts(form)) for form in forms]
        wide = [
            "".join(_either({_bytes(case.encode(encoding)) for case in _cases(letter)}) for letter in self.text)
            for encoding in ("utf-16-le", "utf-16-be")
        ]
        return "|".join([*narrow, *wide])

    def ranges(self, content: bytes) -> Iterator[Range]:
        done = 0
        for match in compiled(self._pattern, bytewise=True).finditer(content):
            start, end = match.span()
            # A backslash that is left without its letter would spoil the JSON around it.
            while start > done and content[start - 1] == 0x5C:
                start -= 1
            yield start, end
            done = end

    def is_in(self, content: bytes) -> bool:
        return next(self.ranges(content), None) is not None

    def masked(self, content: bytes) -> bytes:
        pieces, at, mark = [], 0, self.mask.encode()
        for start, end in self.ranges(content):
            whole, rest = divmod(end - start, len(mark))
            pieces += [content[at:start], mark * whole + b"*" * rest]
            at = end
        return b"".join([*pieces, content[at:]]) if pieces else content

    def masked_text(self, text: str) -> str:
        return self.masked(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def _parts(text: str) -> list[str]:
    return re.findall(r"\s+|\S", text)


def _cases(letter: str) -> set[str]:
    return {letter, letter.lower(), letter.upper()}


def _spellings(letter: str) -> str:
    ways = set()
    for case in _cases(letter):
        ways.add(_bytes(case.encode()))
        if not (case.isascii() and case.isalnum()):
            units = case.encode("utf-16-be").hex()
            ways.add("".join(rf"\\+u(?i:{units[at : at + 4]})" for at in range(0, len(units), 4)))
            ways.add("".join(f"%(?i:{byte:02x})" for byte in case.encode()))
            ways.add("".join(rf"(?:&#{ord(one)};|&#x(?i:{ord(one):x});)" for one in case))
            ways.add(_bytes(html.escape(case).encode()))
            # As Python prints bytes, and as a file in Latin-1 has it.
            ways.add("".join(rf"\\+x{byte:02x}" for byte in case.encode()))
            ways.add(_bytes(case.encode("cp1252", "ignore") or case.encode()))
        if case in "\"\\/'":
            ways.add(r"\\+" + _bytes(case.encode()))
    return _either(ways)


def _bytes(content: bytes) -> str:
    return "".join(rf"\x{byte:02x}" for byte in content)


def _either(ways: set[str]) -> str:
    return f"(?:{'|'.join(sorted(ways, key=lambda way: (-len(way), way)))})"
