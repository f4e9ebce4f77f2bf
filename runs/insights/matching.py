"""Finding a value or some words in evidence, with their exact bytes, however JSON has escaped them."""

import json
import re
from decimal import Decimal

Range = tuple[int, int]

# With a bare comma on either side, it is cells of a CSV row instead.
_GROUPED = re.compile(rb"(?<![\w,.])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\w.]\w|\w|,\S)")
_GROUPED_REACH = 40
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Value:
    """Whole and exact, as a grounded argument must be: 72 is not in 172, -72 or 72.5, nor INV-1 in INV-1-B."""

    def __init__(self, value: str | Decimal) -> None:
        self._is_number = isinstance(value, Decimal) or bool(_NUMBER.fullmatch(value))
        if isinstance(value, str):
            forms, zeros = {value}, b""
            # Twice: a call's arguments are JSON inside the JSON of its reply.
            for _ in range(2):
                forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
        else:
            forms = {text.rstrip("0").rstrip(".") if "." in text else text for text in (f"{value:f}", f"{value:,f}")}
            zeros = b"0*" if "." in min(forms) else rb"(?:\.0+)?"
        self._forms = [(form, self._pattern(form, zeros)) for form in map(_utf8, forms)]

    def _pattern(self, form: bytes, zeros: bytes) -> re.Pattern[bytes]:
        # The literal comes first and looks back over itself, which lets the engine skip ahead to it.
        back = b".{%d}" % len(form)
        start = rb"(?:(?<!\w%s)(?<!\w[.@-]%s)|(?<=\\[nt]%s))" % (back, back, back)
        unsigned = rb"(?<![-.]%s)(?<!\xe2\x88\x92%s)" % (back, back) if self._is_number else b""
        return re.compile(re.escape(form) + start + unsigned + zeros + rb"(?!\w|[.@-]\w)", re.DOTALL)

    def find(self, content: bytes) -> Range | None:
        firsts = (self._first(pattern, content) for form, pattern in self._forms if form in content)
        return min(filter(None, firsts), default=None)

    def _first(self, pattern: re.Pattern[bytes], content: bytes) -> Range | None:
        spans = (match.span() for match in pattern.finditer(content))
        return next((span for span in spans if not (self._is_number and _is_one_group(content, span))), None)


def _is_one_group(content: bytes, span: Range) -> bool:
    """Such as the 250 of 1,250."""
    near = _GROUPED.finditer(content, max(span[0] - _GROUPED_REACH, 0), span[1] + _GROUPED_REACH)
    return any(m.span() != span and m.start() <= span[0] and span[1] <= m.end() for m in near)


class Words:
    """As a person types them: in any case and with any spacing, but never part of a longer word or number."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        first, *rest = (_spellings(piece) for piece in re.findall(r"\s+|\\+|.", text, re.DOTALL))
        start = end = b""
        if text[0].isascii() and text[0].isalnum():
            start = rb"(?:(?<![a-z0-9].)|(?<=\\[nt].))" + (rb"(?<!\d\..)" if text[0].isdigit() else b"")
        if text[-1].isascii() and text[-1].isalnum():
            end = (rb"(?!\.0*[1-9])" if text[-1].isdigit() else b"") + rb"(?![a-z0-9])"
        self._pattern = re.compile(first + start + b"".join(rest) + end, re.DOTALL)

    def find(self, content: bytes) -> Range | None:
        # Only ASCII letters change, so every byte keeps its place.
        match = self._pattern.search(content.lower())
        return match.span() if match else None

    def is_in(self, text: str) -> bool:
        return self.find(_utf8(text)) is not None


def _spellings(piece: str) -> bytes:
    if piece.isspace():
        return rb"(?:\s|\xc2\xa0|\xe3\x80\x80|\\{1,2}[ntr])++"
    if piece[0] == "\\":
        return rb"\\{1,%d}+" % (4 * len(piece))
    if piece in '"/':
        return rb"\\{0,3}+" + piece.encode()
    if piece.isascii():
        return re.escape(piece.lower().encode())
    cases = sorted({piece, *(case for case in (piece.lower(), piece.upper()) if not case.isascii())})
    escaped = (json.dumps(case)[1:-1].encode().replace(b"\\", rb"\\{1,2}") for case in cases)
    return b"(?:%s)" % b"|".join([*(re.escape(_utf8(case).lower()) for case in cases), *escaped])
