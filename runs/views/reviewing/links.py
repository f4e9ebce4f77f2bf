"""A mark as HTML: a link to where its number or citation comes from, or a warning that nothing does."""

from collections.abc import Collection
from dataclasses import dataclass
from html import escape
from urllib.parse import quote

from django.utils.safestring import SafeString

from compaction.messages import Span
from runs.record.casebook import Finding
from runs.review.marks import Mark, marks_in_own_words
from runs.views.excerpts import one_line, visible
from runs.views.sources import span_url

_FALLEN = {"rejected": "rejected", "replaced": "replaced", "outdated": "out of date"}


def source_of(finding: Finding, figure: str = "") -> Span | None:
    """A computed figure's is that of its first input, and a whole finding's is the first that it cites."""
    figures = {one.name: one for one in finding.text.figures}
    found = figures.get(figure)
    while found and not found.source:
        # An erasure may have taken an input.
        found = next((figures[name] for name in found.inputs if name in figures), None)
    return found.source if found else next(iter(finding.made.cited), None)


@dataclass(frozen=True)
class Links:
    run_id: str
    # In a file that stands alone, links lead to its appendix.
    within_file: bool = False
    # The names of findings that a person has corrected since the text was written.
    corrected_since: Collection[str] = ()

    def url(self, finding: Finding, figure: str = "", span: Span | None = None) -> str:
        if self.within_file or (span := span or source_of(finding, figure)) is None:
            return f"#{finding.name}" + f"-{quote(figure)}" * bool(figure)
        return f"{span_url(span)}&via={self.run_id}:{finding.event.seq}" + f":{quote(figure)}" * bool(figure)

    def why_fallen(self, finding: Finding) -> str:
        return _FALLEN.get(finding.status, "corrected since" if finding.name in self.corrected_since else "")

    def html(self, mark: Mark, words: str, own: bool = False) -> str:
        """`own` is for a finding's own words, beside which its status is shown already."""
        shown, finding = escape(words), mark.finding
        if finding is None:
            why = "no source" if mark.is_number else "no such finding"
            return f'<span class="unsourced" title="{why.capitalize()}">{shown}<small> {why}</small></span>'
        fallen = "" if own else self.why_fallen(finding)
        classes = ("sourced-number" if mark.is_number else "citation") + " fallen" * bool(fallen)
        title = escape(f"{finding.name}{f', {fallen}' * bool(fallen)}: {one_line(finding.claim, 160)}")
        url = escape(self.url(finding, mark.figure, mark.source))
        after = f"<small> · {fallen}</small>" if fallen and not mark.is_number else ""
        return f'<a class="{classes}" href="{url}" title="{title}">{shown}{after}</a>'

    def own_words(self, text: str, finding: Finding) -> SafeString:
        html, at = [], 0
        for mark in marks_in_own_words(text, finding):
            html += [escape(visible(text[at : mark.start])), self.html(mark, text[mark.start : mark.end], own=True)]
            at = mark.end
        return SafeString("".join([*html, escape(visible(text[at:]))]))
