"""Tying each number and citation in a text to its source. A number that has none is marked too."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import pairwise

from compaction.messages import Span
from runs.record.casebook import Finding
from runs.review.numbers import Written, printed, written
from runs.review.sections import CITATION, cited_in, sections_of

# A paragraph, an item of a list, or a row of a table.
_BLOCK_START = re.compile(r"\n(?=\s*\n|\s*(?:[-*+|#]|\d{1,9}[.)] ))")
_MOST_QUOTED_BYTES = 4000


@dataclass(frozen=True)
class Mark:
    """A range of characters. With no finding, it is a number without a source, or the name of no finding."""

    start: int
    end: int
    is_number: bool
    finding: Finding | None = None
    # What it is in that finding: a figure's name, or else a range of what the finding quotes.
    figure: str = ""
    source: Span | None = None


@dataclass(frozen=True)
class _Known:
    value: Decimal
    unit: str
    figure: str
    source: Span | None


def marks_in(text: str, findings: Mapping[str, Finding]) -> list[Mark]:
    """A number is looked for in the findings that its own block cites, and then in those of its section."""

    @cache
    def known(name: str) -> list[_Known]:
        return list(_known_numbers(findings[name]))

    marks = []
    for section in sections_of(text):
        in_section = cited_in(section.text)
        starts = [0, *(match.end() for match in _BLOCK_START.finditer(section.text)), len(section.text)]
        for start, end in pairwise(starts):
            block, offset = section.text[start:end], section.start + start
            for match in CITATION.finditer(block):
                for name in re.finditer(r"F\d+", match[0]):
                    at = offset + match.start() + name.start()
                    marks.append(Mark(at, at + len(name[0]), False, findings.get(name[0])))
            in_block, taken = cited_in(block), set[_Known]()
            for number in written(block):
                # The citation that follows a number is the likeliest to be its own.
                names = dict.fromkeys([*cited_in(block[number.end : number.end + 500]), *in_block, *in_section])
                sources = [(findings[name], known(name)) for name in names if name in findings]
                marks.append(_marked(number, offset, sources, taken))
    return sorted(marks, key=lambda mark: mark.start)


def marks_in_own_words(text: str, finding: Finding) -> list[Mark]:
    """For a finding's claim or explanation."""
    sources, taken = [(finding, list(_known_numbers(finding)))], set[_Known]()
    return [_marked(number, 0, sources, taken) for number in written(text)]


def unsourced(text: str, marks: Sequence[Mark]) -> list[str]:
    return list(dict.fromkeys(text[mark.start : mark.end] for mark in marks if mark.is_number and not mark.finding))


def _marked(number: Written, offset: int, sources: Sequence[tuple[Finding, list[_Known]]], taken: set[_Known]) -> Mark:
    """Where several would do, the best fit; and equal figures are taken in turn, as in "2.6 hours, from 2.6"."""

    def misfit(one: _Known) -> tuple[bool, ...]:
        inexact = abs(one.value) != number.digits * number.scale
        return not one.figure, number.percent != (one.unit in ("%", "pp")), inexact, bool(one.figure) and one in taken

    start, end = offset + number.start, offset + number.end
    for finding, numbers in sources:
        if fitting := [one for one in numbers if number.may_mean(one.value, one.unit)]:
            taken.add(best := min(fitting, key=misfit))
            return Mark(start, end, True, finding, best.figure, best.source)
    return Mark(start, end, True)


def _known_numbers(finding: Finding) -> Iterator[_Known]:
    for figure in finding.text.figures:
        yield _Known(figure.value, figure.unit, figure.name, figure.source)
    for span in finding.text.citations:
        quoted = finding.texts(span.ref, span.start, min(span.end, span.start + _MOST_QUOTED_BYTES)) or b""
        for in_cells in (True, False):
            for value, start, end in printed(quoted, 0, len(quoted), in_cells):
                if not _is_part_of_a_name(quoted, start, end):
                    yield _Known(value, "", "", Span(span.ref, span.start + start, span.start + end))
    if finding.decision and finding.verdict and finding.verdict.correction:
        said = Span(finding.decision.evidence or "", 0, len(finding.texts(finding.decision.evidence or "") or b""))
        for number in written(finding.verdict.correction):
            value = number.digits * number.scale * (-1 if number.sign in ("-", "−") else 1)
            yield _Known(value, "%" * number.percent, "", said)


def _is_part_of_a_name(content: bytes, start: int, end: int) -> bool:
    """Such as the 07 of 2026-07, or the 42 of INV-42."""
    return bool(
        re.search(rb"\w[-/:]$", content[max(start - 2, 0) : start]) or re.match(rb"[-/:]\d", content[end : end + 2])
    )
