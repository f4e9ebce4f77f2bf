"""Numbers as tools print them and as people write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

# The bytes on each side of a range that can change what its numbers are.
MARGIN = 64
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
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
# The names by which a figure's unit may give each currency.
_CURRENCIES = {
    "$": ("$", "usd", "cad", "aud", "nzd", "sgd", "hkd", "dollar"),
    "€": ("€", "eur"),
    "£": ("£", "gbp", "pound"),
    "¥": ("¥", "jpy", "cny", "rmb", "yen", "yuan", "元"),
}
_CODE = r"(?:USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|Rs)"
_NOT_A_QUANTITY = (
    r"https?://[^\s)]+",
    r"^[ >]*\d{1,9}[.)] ",
    r"\b(?:19|20)\d\d-[01]\d(?:-\d\d)?\b|\b\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b|\b\d{1,2}:\d\d(?::\d\d)?\b",
    rf"\b{_DAY}(?:st|nd|rd|th)? {_MONTH}|\b{_MONTH} {_DAY}(?!\d|[.,]\d|%)",
    r"(?<![$€£¥\d.,])\b(?:19|20)\d\d\b(?![.,]\d|%)|\d{1,4}[年月日]|\b\d+(?:st|nd|rd|th)\b",
    # An identifier, such as F3, Q2 or INV-0042.
    rf"\b(?!{_CODE}-?\d)[A-Za-z_]+-?\d[\w-]*",
)
_SCALES = {
    **dict.fromkeys(("k", "thousand"), 10**3),
    **dict.fromkeys(("m", "mm", "mn", "million"), 10**6),
    **dict.fromkeys(("b", "bn", "billion"), 10**9),
    **dict.fromkeys(("t", "tn", "trillion"), 10**12),
    "万": 10**4,
    "亿": 10**8,
}
# Pasted text often has a no-break space between a number and its unit.
_SPACE = r"[ \xa0\u202f]"
_WRITTEN = re.compile(
    rf"{'|'.join(_NOT_A_QUANTITY)}|(?P<number>(?P<sign>(?<![\w%)])[-−+])?(?P<currency>[$€£¥])?"
    r"(?P<digits>\d{1,3}(?:,\d{3}){1,9}(?:\.\d{1,30})?(?!\d)|\d{1,30}(?:\.\d{1,30})?)"
    rf"(?:(?P<percent>{_SPACE}?(?:%|(?i:per ?cent)\b))"
    rf"|(?P<scale>[万亿]|(?i:[kmbt])\b|{_SPACE}?(?:[KMB]|(?i:mm|[mbt]n|thousand|[mb]illion|trillion))\b))?)",
    re.ASCII | re.MULTILINE,
)
# Markdown's marks vanish on the page, where the digits on their two sides read as one number.
_GLUE = re.compile(r"\d[.,]?[*_~`\u200b-\u200d]+[.,]?\d")
_NARROW = str.maketrans("０１２３４５６７８９％．", "0123456789%.")
# "$4M" for 4.1 million is a rounding; "$1M" for half a million is not.
_MOST_SCALED_ERROR = Decimal("0.1")
_PERCENTS = ("%", "pp", "percent", "percentage points")


def printed(content: bytes, start: int, end: int, in_cells: bool = False) -> Iterator[tuple[Decimal, int, int]]:
    """Each whole number in that range of a tool's output, with its own range. One in brackets has either sign."""
    # From a little before, so that a range which begins inside a number does not make another of it.
    for match in (_IN_CELLS if in_cells else _IN_TEXT).finditer(content, max(start - MARGIN, 0), end + MARGIN):
        digits = re.search(rb"\d", match[0])
        assert digits is not None
        first, last = match.span()
        before, after = content[max(first - 2, 0) : first], content[last : last + 2]
        # Such as the 07 of 2026-07, or the 42 of INV-42.
        in_a_name = re.search(rb"(?:\w-|\d[/:])$", before) or re.match(rb"[-/:]\d", after)
        if start <= first + digits.start() and last <= end and not in_a_name:
            value = Decimal(match[0][digits.start() :].replace(b",", b"").decode())
            yield -value if match[0].startswith((b"-", b"\xe2\x88")) else value, first, last
            if before.endswith(b"(") and after.startswith(b")"):
                yield -value, first, last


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
    currency: str = ""
    glued: bool = False

    def may_mean(self, value: Decimal, unit: str = "") -> bool:
        """Prose gives a fall without its sign, and a fraction as a percentage."""
        size, unit = abs(value), unit.casefold()
        if self.glued or (self.sign and value and (self.sign == "+") != (value > 0)):
            return False
        if self.currency and unit and not any(name in unit for name in _CURRENCIES[self.currency]):
            return False
        if self.scale > 1 and abs(self.digits * self.scale - size) > size * _MOST_SCALED_ERROR:
            return False
        if self.percent and unit not in _PERCENTS:
            # A whole number with no unit is far likelier a count.
            is_share = not unit and size != int(size)
            return is_share and any(rounds_to(reading, self.digits) for reading in (size, size * 100))
        return rounds_to(size / self.scale, self.digits)


def written(text: str) -> Iterator[Written]:
    """The quantities in prose. Dates, times, years, identifiers and the numbers of a list are none."""
    text = text.translate(_NARROW)
    joints = {position for joint in _GLUE.finditer(text) for position in (joint.start() + 1, joint.end() - 1)}
    for match in _WRITTEN.finditer(text):
        if match["number"]:
            yield Written(
                *match.span(),
                digits=Decimal(match["digits"].replace(",", "")),
                sign=match["sign"] or "",
                scale=_SCALES.get((match["scale"] or "").strip().lower(), 1),
                percent=bool(match["percent"]),
                currency=match["currency"] or "",
                glued=bool(joints & {*match.span("digits")}),
            )
