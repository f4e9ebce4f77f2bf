"""A finding with all that a reviewer needs in order to decide, in words for someone who is no engineer."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from django.utils.html import format_html
from django.utils.safestring import SafeString

from compaction.messages import Span
from runs.record import events as e
from runs.record.casebook import Finding
from runs.record.finding_text import Figure
from runs.review.rulings import Objection, objections, rejected_elsewhere
from runs.views.excerpts import is_binary, visible
from runs.views.reviewing.case import Case
from runs.views.reviewing.links import Links
from runs.views.sources import MAX_CITED_BYTES, Entry, ShownSource, shown_source, span_url

PAGE_FINDINGS = 10
# Each is read and parsed, and a finding may have 60. Every figure links to its own in any case.
MOST_SHOWN_SOURCES = 8
_LONGEST_ROW_BYTES = 300
STATUS_WORDS = {
    "proposed": "Needs a decision",
    "accepted": "Accepted",
    "corrected": "Corrected",
    "rejected": "Rejected",
    "replaced": "Replaced",
    "outdated": "Out of date",
}
_SIGNS = {"*": "×", "/": "÷", "-": "−"}
_FUNCTIONS = {"abs": "the size of ", "sum": "the sum of ", "min": "the least of ", "max": "the greatest of "}


@dataclass(frozen=True)
class ShownFigure:
    name: str
    label: str
    value: str
    url: str
    # For a computed one: its formula with its inputs' labels, and with their values.
    formula: str
    working: str


@dataclass(frozen=True)
class Support:
    """Cited rows, and the labels of the figures that are read from them."""

    source: ShownSource
    name: str
    labels: list[str]


@dataclass(frozen=True)
class Card:
    case: Case
    finding: Finding
    links: Links

    @property
    def title(self) -> str:
        return self.case.metric_title(self.finding.made.metric)

    @property
    def status(self) -> str:
        undecided_for_good = self.case.closed and self.finding.status == "proposed"
        return "Not decided" if undecided_for_good else STATUS_WORDS[self.finding.status]

    @property
    def claim(self) -> SafeString:
        return self.links.own_words(self.finding.claim, self.finding)

    @property
    def explanation(self) -> SafeString:
        return self.links.own_words(self.finding.text.explanation, self.finding)

    @property
    def may_judge(self) -> bool:
        return self.case.may_judge(self.finding)

    @property
    def who_judges(self) -> str:
        return self.case.who_judges(self.finding)

    @property
    def decided_by(self) -> str:
        judged = self.finding.decision and self.finding.decision.payload
        return self.case.name_of(judged.by) if isinstance(judged, e.FindingJudged) else ""

    @property
    def replacement_url(self) -> str:
        objection = self.finding.objection
        return span_url(objection.source) if objection and objection.source and not self.links.within_file else ""

    @property
    def outdated_by(self) -> str:
        return " and ".join(map(self.case.metric_title, self.finding.outdated_by))

    @cached_property
    def definitions(self) -> list[tuple[str, str, int, str]]:
        """The name, title, version and text of each, as it stood when the finding was made."""
        return [
            (metric, self.case.metric_title(metric), version, self.case.definition_text(metric, version))
            for metric, version in self.finding.made.definitions.items()
        ]

    @cached_property
    def objections(self) -> list[tuple[Objection, str]]:
        """Each with who made it."""
        verdicts = [*rejected_elsewhere(self.case.run, self.finding), *self.finding.made.answers]
        return [(one, self.case.name_of(one.rejected.by)) for one in objections(self.case.run, verdicts)]

    @cached_property
    def figures(self) -> list[ShownFigure]:
        values = {figure.name: figure.shown for figure in self.finding.text.figures}
        bracketed = {name: f"({value})" if value.startswith("-") else value for name, value in values.items()}
        return [
            ShownFigure(
                figure.name,
                self._label(figure.name),
                figure.shown,
                self.links.url(self.finding, figure.name),
                _in_words(figure, self._label),
                _in_words(figure, lambda name: bracketed.get(name, name)),
            )
            for figure in self.finding.text.figures
        ]

    @cached_property
    def supports(self) -> list[Support]:
        found = []
        for span in self._places[:MOST_SHOWN_SOURCES]:
            read = [one.name for one in self.finding.text.figures if one.source and _holds(span, one.source)]
            shown = shown_source(self.case.run.workspace, span, context_lines=int(len(self._places) == 1))
            shown = self._as_a_line(shown) if shown.kind == "binary" else shown
            linked = replace(shown, url=self.links.url(self.finding, span=span))
            found.append(Support(linked, self.case.source_name(span.ref), [*map(self._label, read)]))
        return found

    def _as_a_line(self, shown: ShownSource) -> ShownSource:
        """A tool may return text as bytes, and what is quoted from those can be read all the same."""
        span, read = shown.span, self.finding.texts
        end = min(span.end, span.start + MAX_CITED_BYTES)
        before = (read(span.ref, max(span.start - _LONGEST_ROW_BYTES, 0), span.start) or b"").rpartition(b"\n")[2]
        cited, after = read(span.ref, span.start, end) or b"", read(span.ref, end, end + _LONGEST_ROW_BYTES)
        line = (before, cited, (after or b"").partition(b"\n")[0].rstrip())
        if is_binary(b"".join(line)):
            return shown
        html = format_html("{}<mark>{}</mark>{}", *map(visible, line))
        return replace(shown, kind="lines", entries=(Entry("", html, True),), cut=end < span.end)

    @property
    def further_sources(self) -> list[tuple[Span, str]]:
        return [(span, self.links.url(self.finding, span=span)) for span in self._places[MOST_SHOWN_SOURCES:]]

    @cached_property
    def _places(self) -> list[Span]:
        """What it cites, with the numbers of one row or record taken together so that the row is shown once."""
        refs = [span.ref for span in self.finding.made.cited]
        places: list[Span] = []
        for span in sorted(self.finding.made.cited, key=lambda span: (refs.index(span.ref), span.start)):
            if places and self._share_a_row(places[-1], span):
                places[-1] = Span(span.ref, places[-1].start, max(places[-1].end, span.end))
            else:
                places.append(span)
        return places

    def _share_a_row(self, first: Span, second: Span) -> bool:
        if first.ref != second.ref or second.start - first.end > _LONGEST_ROW_BYTES:
            return False
        between = self.finding.texts(first.ref, first.end, second.start) if second.start > first.end else b""
        return not re.search(rb"[}\]]|(?<!,)\n", between or b"")

    def _label(self, name: str) -> str:
        """`arr_start` is "ARR start" where the finding writes ARR, or those are its metric's initials."""
        words = " ".join(word.upper() if word.upper() in self._capitals else word for word in name.split("_")).strip()
        words = re.sub(r"(?<=\b\d{4}) (?=\d\d\b)", "-", words)
        return words[:1].upper() + words[1:] or name

    @cached_property
    def _capitals(self) -> set[str]:
        texts = [self.finding.text.claim, self.finding.text.explanation, *(text for *_, text in self.definitions)]
        initials = {"".join(word[0] for word in title.upper().split()) for _, title, *_ in self.definitions}
        return {*re.findall(r"\b[A-Z][A-Z0-9]{1,5}\b", " ".join(texts)), *initials}


def _holds(outer: Span, inner: Span) -> bool:
    return outer.ref == inner.ref and outer.start <= inner.start and inner.end <= outer.end


def _in_words(figure: Figure, word_for: Callable[[str], str]) -> str:
    def word(match: re.Match[str]) -> str:
        return _FUNCTIONS.get(match[1], "") if match[1] else _SIGNS.get(match[0]) or word_for(match[0])

    # Parsed as it was when it was computed, so that a comment in it is not shown as a part of it.
    formula = ast.unparse(ast.parse(figure.formula.replace("\0", "?"))) if figure.formula else ""
    return re.sub(r"\b(\w+)(?=\()|\b[^\W\d]\w*|[-*/]", word, formula)


def grouped(case: Case) -> list[tuple[str, Finding]]:
    """Every finding under its heading, with what waits for this person first."""
    headings = ("Waiting for you", "Waiting for someone else", "Findings that stand", "No longer standing")

    def rank(finding: Finding) -> int:
        if finding.status == "proposed" and not case.closed:
            return 0 if case.may_judge(finding) else 1
        return 2 if finding.stands else 3

    return [(headings[rank(finding)], finding) for finding in sorted(case.book.findings, key=rank)]
