"""A deliverable's Markdown as HTML, the difference between two, and the place of selected words."""

import re
from decimal import Decimal
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentops.web.document import render_document
from compaction.messages import Span
from runs.record.finding_text import Figure, FindingText
from runs.review.marks import marks_in
from runs.views.reviewing.changes import changes_between
from runs.views.reviewing.comments import narrowed
from runs.views.reviewing.links import Links

FIGURES = (
    Figure("end", Decimal(3936), "$", Span("ev_a", 5, 9)),
    Figure("nrr", Decimal(96), "%", None, "end / 41", ("end",)),
)
FINDING = SimpleNamespace(
    name="F1",
    status="proposed",
    claim='It "fell" <b>',
    text=FindingText("", figures=FIGURES),
    decision=None,
    verdict=None,
    event=SimpleNamespace(seq=7),
    made=SimpleNamespace(cited=(Span("ev_a", 0, 2),)),
)
ALLOWED = {"p", "a", "span", "small", "em", "strong", "s", "code", "pre", "ul", "ol", "li", "blockquote", "hr", "br"}
ALLOWED |= {"div", "table", "thead", "tbody", "tr", "th", "td", "figure", "figcaption", "dl", "dt", "dd"}
ALLOWED |= {"svg", "rect", "line", "circle", "text", *(f"h{level}" for level in range(2, 7))}


def rendered(text):
    document = render_document(text, marks_in(text, {"F1": FINDING}), Links("run_x"))
    return document, "".join(block.html for block in document.blocks)


def linked(html):
    return re.findall(r'<a class="(?:sourced-number|citation)" href="[^"]*?range=([^"]*)"[^>]*>([^<]*)</a>', html)


@pytest.mark.parametrize(
    ("text", "around"),
    [
        ("**96%** of _$3,936_ [F1]", "<strong><a"),
        ("| a | b |\n|---|--:|\n| 96% | $3,936 [F1] |", '<td class="align-right"><a'),
        ("`96%` of \\$3,936 [F1]", "<code><a"),
        ("```\n96% $3,936 [F1]\n```", "<pre><code><a"),
        ("> - 96% [and $3,936](https://a.test/?x=1) [F1]", "a.test ↗"),
        ("```chart\nbar 96% kept\nEnd: $3,936 [F1]\n```", "<rect"),
        ("```chart line: 96% kept\nJuly: $3,936 [F1]\n```", "<circle"),
        ("[F1]: https://a.test\n\n## x\n\n96% $3,936 [F1]", "https://a.test"),
    ],
)
def test_marks_survive_markdown(text, around):
    document, html = rendered(text)

    assert linked(html)[-3:] == [
        ("5-9&amp;via=run_x:7:nrr", "96%"),
        ("5-9&amp;via=run_x:7:end", "$3,936"),
        ("5-9&amp;via=run_x:7:nrr", "F1"),
    ]
    assert (around in html, document.sourced, document.unsourced) == (True, 2, [])


def test_a_number_cannot_hide_from_the_count_or_borrow_a_source():
    forged = "\U000e00010\U000e0001 <https://a.test/%F3%A0%80%810%F3%A0%80%81>"
    document, html = rendered(f'96% [F1, F2] 12 &#x39; &amp; [x](https://a.test "55") {forged}')

    assert [words for _, words in linked(html)] == ["96%", "F1"]
    assert "12" in document.unsourced
    assert "55" not in html
    assert "&amp;#x39; &amp; " in html
    assert "F2<small> no such finding" in html


@pytest.mark.parametrize(
    ("block", "why"),
    [
        ("pie Shares\nA: 1", "bar or line"),
        ("bar Nothing", "from 1 to 60"),
        ("bar X\nA: 1\nB: many", "line 3"),
        ("bar X\nA: 1.234,5", "line 2"),
        ("line X\nA: 5%\nB: $5", "different units"),
    ],
)
def test_a_chart_that_cannot_be_read_is_shown_as_written(block, why):
    _, html = rendered(f"```chart\n{block}\n```")

    assert (why in html, block.partition("\n")[0] in html, "<svg" in html) == (True, True, False)


def test_bars_are_to_scale_on_both_sides_of_zero():
    _, html = rendered("```chart\nbar X\nA: -$1k\nB: $3000\nC: 2000\nD: 0\n```")

    bars = re.findall(r'<rect class="(\w+)" x="([\d.]+)%" y="4" width="([\d.]+)%"', html)
    assert bars[:3] == [("fall", "0.00", "25.00"), ("rise", "25.00", "75.00"), ("rise", "25.00", "50.00")]


class Checker(HTMLParser):
    in_link = False

    def handle_starttag(self, tag, attributes):
        assert tag in ALLOWED
        assert not (tag == "a" and self.in_link)
        self.in_link |= tag == "a"
        for name, value in attributes:
            assert not re.match("on|style|src", name)
            assert "class=" not in value
            assert "%F3%A0" not in value
            assert name != "href" or value.startswith(("/evidence/", "https://", "http://"))

    def handle_endtag(self, tag):
        self.in_link &= tag != "a"


PIECES = ["96%", "$3,936", "7", "-0.0001", "9" * 30, "[F1]", "[F1, F9]", "[", "](https://a.test/", ' "', '")', ")", "!"]
PIECES += ["](javascript:x)", "<https://a.test/", ">", "<script>", "<img src=x onerror=y>", "**", "_", "`", "\\", "&#"]
PIECES += [
    "\n",
    "\n\n",
    "\r",
    "\0",
    "\n```chart\nline ",
    "\n```chart\nbar ",
    "\nA: ",
    "\n```",
    "|a|\n|-|\n|",
    "\n# ",
    " ",
]


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*PIECES, "\n1. ", "é", "\U000e0001", "\nA: 7\nB: 96\n```\n"]), max_size=25).map("".join)
)
def test_any_text_is_inert_and_no_mark_lands_in_an_attribute(text):
    document, html = rendered(text)

    Checker().feed(html)
    assert "\U000e0001" not in html
    assert all(0 <= block.start <= block.end <= len(text.encode()) for block in document.blocks)


def test_a_difference_is_by_words_within_the_lines_that_changed():
    old = "## A\n\nIt was 96.0% on big old deals in July.\n\nSame.\n\n## B\n\nGone.\n"
    first, second = changes_between(old, old.replace("96.0% on big old", "96.5% on two new").replace("Gone.", "Other"))

    changed = [text for kind, text in first.pieces if kind != "same"]
    assert (first.section, changed) == ("A", ["96.0%", "96.5%", "big old", "two new"])
    assert (second.section, second.pieces) == ("B", [("removed", "Gone."), ("same", "\n"), ("added", "Other")])
    assert len(changes_between("a b\n" * 25_000, "b a\n" * 25_000)) == 1


@pytest.mark.parametrize(
    ("selected", "earlier", "found"),
    [
        ("fell to 96% F1", 0, "fell to **96%** [F1]"),
        ("$3,936", 0, "$3,936"),
        ("fell", 1, "fell"),
        ("not there", 0, "Müller fell to **96%** [F1], and fell by $3,936."),
    ],
)
def test_selected_words_are_found_in_the_markdown(selected, earlier, found):
    text = "é\n\nMüller fell to **96%** [F1], and fell by $3,936."
    start, end = narrowed(text, 4, len(text.encode()), selected, earlier)

    assert text.encode()[start:end].decode() == found
    assert not earlier or start == text.encode().rindex(b"fell")
