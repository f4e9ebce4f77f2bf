"""A deliverable's ```chart block as SVG. Its labels and values are ordinary text beside the drawing, with their marks.

Lengths across are percentages, so a chart fits a phone or a sheet of paper without shrinking its words.
"""

import math
import re
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Protocol

from runs.review.numbers import written
from runs.review.sections import CITATION

MOST_POINTS = 60
# With more, the values no longer fit under their points.
_MOST_COLUMNS = 8
_HEIGHT, _MARGIN = 170, 10
_HEADING = re.compile(r"(bar|line)\b(?: chart\b)?[\s:,–—-]*(.*)", re.IGNORECASE)
_VALUE = re.compile(r"([-−+]?)([$€£¥]?)([-−]?)([0-9].*)")


class Words(Protocol):
    def plain(self, tagged: str) -> str: ...
    def html(self, tagged: str) -> str: ...


@dataclass(frozen=True)
class _Point:
    label: str
    shown: str
    value: float
    unit: str


def chart_html(block: str, words: Words) -> str:
    """Raises ValueError, saying what cannot be read."""
    first, *lines = [line.strip() for line in block.split("\n") if line.strip()] or [""]
    if (heading := _HEADING.fullmatch(first)) is None:
        raise ValueError("its first line must begin with bar or line.")
    if not 0 < len(lines) <= MOST_POINTS:
        raise ValueError(f"it needs from 1 to {MOST_POINTS} values.")
    points = [_point(number, line, words) for number, line in enumerate(lines, 2)]
    if len({point.unit for point in points} - {""}) > 1:
        raise ValueError("its values have different units.")
    title = heading[2] or f"{heading[1].capitalize()} chart"
    drawing = _bars(points, words) if heading[1].lower() == "bar" else _line(points, words.plain(title), words)
    return f'<figure class="drawn"><figcaption>{words.html(title)}</figcaption>{drawing}</figure>'


def _point(number: int, line: str, words: Words) -> _Point:
    label, _, shown = (part.strip() for part in line.removeprefix("- ").rpartition(":"))
    value = _VALUE.fullmatch(CITATION.sub("", words.plain(shown)).strip())
    # After a currency's sign, 2000 is not taken for a year.
    amount = next(written(f"${value[4]}"), None) if value else None
    if not (label and value and amount) or amount.start or re.search(r"\d", value[4][amount.end - 1 :]):
        raise ValueError(f"line {number} is not a label, a colon and one number.")
    sign = -1 if {value[1], value[3]} & {"-", "−"} else 1
    return _Point(label, shown, float(sign * amount.digits * amount.scale), "%" if amount.percent else value[2])


def _bars(points: list[_Point], words: Words) -> str:
    low, high = min(0, *(point.value for point in points)), max(0, *(point.value for point in points))
    scale = 100 / (high - low or 1)
    rows = []
    for point in points:
        left, width = (min(point.value, 0) - low) * scale, abs(point.value) * scale
        bar = f'<rect class="{"fall" if point.value < 0 else "rise"}" x="{left:.2f}%" y="4" width="{width:.2f}%"'
        zero = f'<line class="zero" x1="{-low * scale:.2f}%" x2="{-low * scale:.2f}%" y1="0" y2="100%"/>'
        rows.append(
            f'<div><dt>{words.html(point.label)}</dt><dd><svg aria-hidden="true" height="26">{bar} height="18" rx="2"/>'
            f"{zero}</svg><span>{words.html(point.shown)}</span></dd></div>\n"
        )
    return f'<dl class="bars">{"".join(rows)}</dl>'


def _line(points: list[_Point], title: str, words: Words) -> str:
    levels = _levels(min(point.value for point in points), max(point.value for point in points))
    unit = max(point.unit for point in points)

    def y(value: float) -> str:
        return f"{_HEIGHT - _MARGIN - (value - levels[0]) / (levels[-1] - levels[0]) * (_HEIGHT - 2 * _MARGIN):.1f}"

    places = [(f"{(at + 0.5) * 100 / len(points):.2f}%", y(point.value)) for at, point in enumerate(points)]
    shapes = [
        f'<line class="level" x1="0" x2="100%" y1="{y(level)}" y2="{y(level)}"/>'
        f'<text x="-8" y="{y(level)}" dy="4" text-anchor="end">{_level_words(level, unit)}</text>'
        for level in levels
    ]
    shapes += [f'<line class="trend" x1="{a[0]}" y1="{a[1]}" x2="{b[0]}" y2="{b[1]}"/>' for a, b in pairwise(places)]
    shapes += [f'<circle cx="{across}" cy="{down}" r="4"/>' for across, down in places]
    values = "".join(f"<div><dt>{words.html(p.label)}</dt> <dd>{words.html(p.shown)}</dd></div>\n" for p in points)
    # A citation may go on a line of its own here.
    values = values.replace("\xa0", " ")
    return (
        '<div class="scrolls" tabindex="0" role="group" aria-label="Line chart">'
        f'<div class="trend-chart{" in-columns" * (len(points) <= _MOST_COLUMNS)}">'
        f'<svg role="img" aria-label="{escape(title)}. Its values follow." height="{_HEIGHT}">{"".join(shapes)}</svg>'
        f"<dl>{values}</dl></div></div>"
    )


def _levels(low: float, high: float) -> list[float]:
    """A few round values that enclose the range."""
    if math.isclose(low, high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= (high - low) / 4)
    return [step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _level_words(level: float, unit: str) -> str:
    size, suffix = next((pair for pair in ((1e9, "B"), (1e6, "M"), (1e4, "k")) if abs(level) >= pair[0]), (1, ""))
    digits = f"{abs(level) / (1e3 if suffix == 'k' else size):,.6g}{suffix}"
    return "−" * (level < 0) + (f"{digits}%" if unit == "%" else unit + digits)
