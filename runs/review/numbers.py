"""Numbers as tools print them and as people write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

_MINUS = rb"(?:(?<![\w)])(?:-|\xe2\x88\x92))?"
_PLAIN = rb"\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?"
_GROUPED = rb"\d{1,3}(?:,\d{3}){1,9}(?:\.\d{1,30})?(?!,?\d)"
# With a bare comma or a bracket beside it, a grouped number is cells of a row or items of a list instead.
_ALONE = rb"(?<![,\[])(?<!,-)(?<!\w[-/:])(?!0)%s(?!,[^\s\"]|\])" % _GROUPED
_IN_TEXT = re.compile(rb"%s(?:[$]|\xc2\xa3|\xe2\x82\xac)?(?<![\w.])(?:%s|%s)(?!\d)" % (_MINUS, _ALONE, _PLAIN))
# Between cells a comma is no thousands mark, so a grouped number is one only inside quotes.
_IN_CELLS = re.compile(rb'%s[$]?(?<![\w.])(?:(?<=["$-])%s(?=")|%s)(?!\d)' % (_MINUS, _GROUPED, _PLAIN))

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_NOT_A_QUANTITY = (
    r"\]\([^)\s]*\)|https?://\S+",
    r"^[ >]*\d{1,9}[.)] ",
    r"\b(?:19|20)\d\d-[01]\d(?:-\d\d)?\b|\b\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b|\b\d{1,2}:\d\d(?::\d\d)?\b",
    rf"\b\d{{1,2}}(?:st|nd|rd|th)? {_MONTH}|\b{_MONTH} \d{{1,2}}(?!\d|[.,]\d|%)",
    r"(?<![$€£¥\d.,])\b(?:19|20)\d\d\b(?![.,]\d|%)|\d{1,4}[年月日]|\b\d+(?:st|nd|rd|th)\b",
    # An identifier, such as F3, Q2 or INV-0042.
    r"\b[A-Za-z_]+-?\d[\w-]*",
)
_SCALES = {
    "k": 10**3,
    "thousand": 10**3,
    "万": 10**4,
    "m": 10**6,
    "mn": 10**6,
    "million": 10**6,
    "亿": 10**8,
    "b": 10**9,
    "bn": 10**9,
    "billion": 10**9,
}
# Pasted text often has a no-break space between a number and its unit.
_SPACE = r"[ \xa0\u202f]"
_WRITTEN = re.compile(
    rf"{'|'.join(_NOT_A_QUANTITY)}|(?P<number>(?P<sign>(?<![\w%)])[-−+])?[$€£¥]?"
    r"(?P<digits>\d{1,3}(?:,\d{3}){1,9}(?:\.\d{1,30})?(?!\d)|\d{1,30}(?:\.\d{1,30})?)"
    rf"(?:(?P<percent>{_SPACE}?%)|(?P<scale>[万亿]|(?i:k|mn?|bn?)\b|{_SPACE}(?:thousand|million|billion)\b))?)",
    re.ASCII | re.MULTILINE,
)


def printed(content: bytes, start: int, end: int, in_cells: bool) -> Iterator[tuple[Decimal, int, int]]:
    """Each whole number in that range of a tool's output, with its own range."""
    # From a little before, so that a range which begins inside a number does not make another of it.
    for match in (_IN_CELLS if in_cells else _IN_TEXT).finditer(content, max(start - 64, 0), end + 64):
        digits = re.search(rb"\d", match[0])
        assert digits is not None
        if start <= match.start() + digits.start() and match.end() <= end:
            value = Decimal(match[0][digits.start() :].replace(b",", b"").decode())
            yield -value if match[0].startswith((b"-", b"\xe2\x88")) else value, match.start(), match.end()


def rounds_to(exact: Decimal, shown: Decimal) -> bool:
    """To as many places as `shown` has; a half may go either way."""
    return abs(exact - shown) <= Decimal(5).scaleb(-places_of(shown) - 1)


def places_of(number: Decimal) -> int:
    return max(-int(number.as_tuple().exponent), 0)


@dataclass(frozen=True)
class Written:
    start: int
    end: int
    digits: Decimal
    sign: str
    scale: int
    percent: bool

    def may_mean(self, value: Decimal, unit: str = "") -> bool:
        """Prose gives a fall without its sign, and a fraction as a percentage."""
        if self.sign and value and (self.sign == "+") != (value > 0):
            return False
        if self.percent and unit not in ("", "%", "pp"):
            return False
        readings = [abs(value) / self.scale, *([abs(value) * 100] if self.percent and not unit else [])]
        return any(rounds_to(reading, self.digits) for reading in readings)


def written(text: str) -> Iterator[Written]:
    """The quantities in prose. Dates, times, years, identifiers and the numbers of a list are none."""
    for match in _WRITTEN.finditer(text):
        if match["number"]:
            scale = _SCALES.get((match["scale"] or "").strip().lower(), 1)
            digits = Decimal(match["digits"].replace(",", ""))
            yield Written(match.start(), match.end(), digits, match["sign"] or "", scale, bool(match["percent"]))
