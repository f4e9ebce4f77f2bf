"""Tying each number and citation in a text to its source. A number that has none is marked too."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import pairwise

from compaction.messages import Span
from runs.record.casebook import Finding
from runs.review.numbers import MARGIN, Written, printed, written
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
            in_block, taken, numbers = cited_in(block), set[_Known](), []
            for number in written(block):
                # The citation that follows a number is the likeliest to be its own.
                names = dict.fromkeys([*cited_in(block[number.end : number.end + 500]), *in_block, *in_section])
                sources = [(findings[name], known(name)) for name in names if name in findings]
                numbers.append(_marked(number, offset, sources, taken))
            marks += [*numbers, *_citations(block, offset, findings, numbers)]
    return sorted(marks, key=lambda mark: mark.start)


def _citations(block: str, offset: int, findings: Mapping[str, Finding], numbers: Sequence[Mark]) -> Iterator[Mark]:
    """Each leads where the first of its finding's numbers since the last citation does."""
    since = offset
    for match in CITATION.finditer(block):
        first, last = (bisect_left(numbers, at, key=lambda mark: mark.start) for at in (since, offset + match.start()))
        for name in re.finditer(r"F\d+", match[0]):
            at, finding = offset + match.start() + name.start(), findings.get(name[0])
            own = next((mark for mark in numbers[first:last] if finding and mark.finding is finding), Mark(0, 0, False))
            yield Mark(at, at + len(name[0]), False, finding, own.figure, own.source)
        since = offset + match.end()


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
    """A number that the agent claimed and that a person's correction leaves out has lost its source."""
    correction = finding.verdict.correction if finding.verdict else ""
    given = list(written(correction))
    struck = list(written(f"{finding.text.claim}\n{finding.text.explanation}")) if correction else []
    for one in _own_numbers(finding):
        was_claimed, is_kept = (any(n.may_mean(one.value, one.unit) for n in numbers) for numbers in (struck, given))
        if is_kept or not was_claimed:
            yield one
    if finding.decision and given:
        said = Span(finding.decision.evidence or "", 0, len(finding.texts(finding.decision.evidence or "") or b""))
        for number in given:
            value = number.digits * number.scale * (-1 if number.sign in ("-", "−") else 1)
            yield _Known(value, "%" if number.percent else number.currency, "", said)


def _own_numbers(finding: Finding) -> Iterator[_Known]:
    for figure in finding.text.figures:
        yield _Known(figure.value, figure.unit, figure.name, figure.source)
    # A figure's own unit says more than its bare digits in a quote.
    passed_over = {*finding.text.echoed, *(abs(figure.value) for figure in finding.text.figures if figure.unit)}
    for span in finding.text.citations:
        base, end = max(span.start - MARGIN, 0), min(span.end, span.start + _MOST_QUOTED_BYTES)
        content = finding.texts(span.ref, base, end + MARGIN) or b""
        for value, first, last in printed(content, span.start - base, end - base):
            if abs(value) not in passed_over:
                yield _Known(value, "%" * content.startswith(b"%", last), "", Span(span.ref, base + first, base + last))
