import json
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compaction.memory import Bytes
from compaction.messages import Span
from runs.record.finding_text import Figure, FindingText, VerdictText
from runs.review.citations import NotCited, locate, number_within
from runs.review.formulas import compute
from runs.review.marks import marks_in, unsourced
from runs.review.numbers import written
from runs.review.sections import revised, sections_of


def original(content, media_type="text/plain"):
    evidence = SimpleNamespace(ref="ev_x", erased=False, media_type=media_type)
    return SimpleNamespace(evidence=evidence, read=Bytes(content.encode()).read)


def at(content, span):
    return content.encode()[span.start : span.end].decode()


@pytest.mark.parametrize(
    ("content", "media_type", "value", "found"),
    [
        ("a,1,240,b", "text/csv", 240, "240"),
        ("a,1,240,b", "text/csv", 1240, None),
        ('a,"1,240.50",b', "text/csv", 1240.5, "1,240.50"),
        ("总计1,240.50元", "text/plain", 1240.5, "1,240.50"),
        ("Total: 1,240 units", "text/plain", 240, None),
        ("a,7,240,b\nc,8,100,d", "text/plain", 240, "240"),
        ("fell −$48,000.", "text/plain", -48000, "−$48,000"),
        ("2026-07,-3", "text/csv", -7, None),
        ('{"r": [0.9634,1e3]}', "application/json", 0.96, "0.9634"),
        ('{"r": [0.9634,1e3]}', "application/json", 1000, "1e3"),
        ('{"r": "up by 1,240 units"}', "application/json", 1240, "1,240"),
        ('{"r": [1,240]}', "application/json", 1240, None),
        ("0.9634", "text/plain", 0.97, None),
        ("Invoice INV-7731", "text/plain", 7731, None),
        ("dated 2026-03-17.", "text/plain", 17, None),
        ("count:17", "text/plain", 17, "17"),
        ("Net result (4,500).", "text/plain", -4500, "4,500"),
    ],
)
def test_a_figure_must_be_a_whole_number_of_its_source(content, media_type, value, found):
    whole = Span("ev_x", 0, len(content.encode()))
    try:
        _, span = number_within(original(content, media_type), whole, Decimal(repr(value)))
    except NotCited:
        span = None
    assert (span and at(content, span)) == found


@pytest.mark.parametrize(
    ("content", "quote", "found"),
    [
        ("é a\r\n  b c", "a\nb", "a\r\n  b"),
        ('{"t": "say \\"hi\\"\\nM\\u00fcller"}', 'say "hi"\nMüller', 'say \\"hi\\"\\nM\\u00fcller'),
        ("4120 120.5 120", "120", "120"),
        ("两家企业降级了", "企业", "企业"),
    ],
)
def test_a_quote_is_found_as_a_model_would_copy_it(content, quote, found):
    span = locate(original(content), quote)
    assert (at(content, span), span.end > len(content) - 20) == (found, True)


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("aé:,", min_size=1, max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3), st.data(), st.sampled_from([None, 0, 2]), st.booleans())
def test_a_path_gives_the_bytes_of_its_field(value, data, indent, ascii_only):
    content, path = "\ufeff" + json.dumps(value, indent=indent, ensure_ascii=ascii_only), "$"
    while isinstance(value, list | dict) and value:
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value, path = value[key], path + (f'["{key}"]' if isinstance(key, str) else f"[{key}]")
    assert json.loads(at(content, locate(original(content), path=path))) == value


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("b / (a - 1)", "divides by zero"),
        ("c + 1", "not an earlier figure"),
        ("100", "names no figure"),
        ("a + 104.2", "104.2 has no source"),
        ("a + 3 * 1000", "3 has no source"),
        ("a * 317", "317 has no source"),
        ("a / a * 7", "does not depend"),
        ("a * 2 * 3 * 5 * 7", "more than 3 constants"),
        ("a ** 9", "cannot be computed"),
        ("__import__('os')", "cannot be computed"),
        ("(" * 240 + "a" + ")" * 240, "cannot be read"),
        ("a * 1e300", "too large"),
        ("a * 1e999", "has no source"),
    ],
)
def test_a_formula_that_cannot_be_checked_is_refused(formula, words):
    with pytest.raises(ValueError, match=words):
        compute(formula, {"a": Decimal(1), "b": Decimal(2)})


def test_a_formula_is_exact():
    figures = {"a": Decimal("0.1"), "b": Decimal("-0.2")}
    assert compute("sum(a, abs(b)) * 1000 / max(a, 1) / 3 - -a", figures) == (Decimal("100.1"), ("a", "b"))


def test_dates_and_names_are_not_quantities():
    text = (
        "1. On 31 July 2026 (2026-07-31, 10:30), Q3 and INV-0042 [F12] saw 2 of 1,204 fall -3.5% to $2026, or 1.2M;"
        " see [x](https://a.test/55). In July 14 came; the 3rd, March 5.5%. 2026年7月降了4.8万元. Market 12, Decline 9."
    )
    found = [text[number.start : number.end] for number in written(text)]
    assert found == ["2", "1,204", "-3.5%", "$2026", "1.2M", "5.5%", "4.8万", "12", "9"]


def test_a_no_break_space_keeps_a_number_with_its_unit():
    money, share = written("$4.1\xa0million, or 96\u202f%")
    assert (money.scale, share.percent) == (10**6, True)


def test_a_number_is_sourced_only_by_a_finding_that_its_section_cites():
    def finding(**values):
        figures = tuple(Figure(name, Decimal(value), unit) for name, (value, unit) in values.items())
        return SimpleNamespace(text=FindingText("", figures=figures), decision=None, verdict=None)

    findings = {"F1": finding(a=("-164000", "$"), b=("96.04", "%")), "F2": finding(c=("0.125", ""), d=("96", ""))}
    text = "## A\n\nDown $164k, -$0.16M, not +$164k or 164,000%, to 96.0% [F1].\n\n96.1%.\n\n"
    text += "## B\n\n12.5% of 96 [F2, F7], 164,000"

    marks = marks_in(text, findings)

    assert unsourced(text, marks) == ["+$164k", "164,000%", "96.1%", "164,000"]
    assert [(text[m.start : m.end], m.figure) for m in marks if m.figure and m.is_number] == [
        ("$164k", "a"),
        ("-$0.16M", "a"),
        ("96.0%", "b"),
        ("12.5%", "c"),
        ("96", "d"),
    ]
    assert [text[m.start : m.end] for m in marks if not m.is_number and not m.finding] == ["F7"]


def test_a_number_takes_the_figure_that_fits_best_and_equal_figures_are_taken_in_turn():
    values = {"near": ("10.7", ""), "share": ("11", "%"), "now": ("11", ""), "before": ("11", "")}
    figures = tuple(Figure(name, Decimal(value), unit) for name, (value, unit) in values.items())
    findings = {"F1": SimpleNamespace(text=FindingText("", figures=figures), decision=None, verdict=None)}

    marks = marks_in("It stayed at 11 from 11, or 11% [F1].\n\nStill 11.", findings)

    assert [mark.figure for mark in marks if mark.is_number] == ["now", "before", "share", "now"]


def test_a_heading_inside_a_code_fence_begins_no_section():
    text = revised("# T", [("A", "```\n## no\n```"), ("Caveats", "c"), ("B", "b")], [])

    assert [section.title for section in sections_of(text)] == ["", "A", "B", "Caveats"]
    assert revised(text, [("a", "new")], ["b"]) == "# T\n\n## a\n\nnew\n\n## Caveats\n\nc\n"


def test_what_a_person_put_above_the_first_heading_can_be_rewritten():
    text = revised("# T [F1]\n\nUp [F1].\n\n## A\n\na", [("The opening", "Down [F2].")], [])

    assert text == "# T \n\nDown [F2].\n\n## A\n\na\n"


def quoting(content, quote, correction="", **text):
    start = content.index(quote)
    texts = {"ev_x": content.encode(), "ev_verdict": b"{}"}
    return SimpleNamespace(
        text=FindingText(text.pop("claim", ""), citations=(Span("ev_x", start, start + len(quote)),), **text),
        texts=lambda ref, start=0, end=None: texts[ref][start:end],
        decision=SimpleNamespace(evidence="ev_verdict"),
        verdict=VerdictText(correction=correction),
    )


FIGURES = (Figure("customers", Decimal(120), "customers"), Figure("opening", Decimal(500000), "USD"))


@pytest.mark.parametrize(
    ("finding", "sourced", "loose"),
    [
        (quoting("Refunds were $1,250,400 in total", "250,400 in total"), "", "$250,400; 400"),
        (quoting("Adjustment -900, up 7%", "900, up 7%"), "900; -900; 7%", "+900"),
        (quoting("EMEA,120,210", "EMEA,120,210", figures=FIGURES), "120; 210; $500,000; $0.5M; USD 500k", "$120; 210%"),
        (quoting("a", "a", figures=FIGURES), "", "120 Million; 120 M; 120MM; 120 bn; 120 trillion; 120 percent"),
        (
            quoting("a", "a", figures=FIGURES),
            "",
            "€500,000; $1M; 120**120**; USD7500000; EUR-44000; May 45; ](999); ９９％",
        ),
        (quoting("No results for 987654, of 31", "987654, of 31", echoed=(Decimal(987654),)), "31", "987,654"),
        (
            quoting("a", "a", "We lost $20,000 at 120 firms.", figures=FIGURES, claim="We lost $500,000 at 120 firms."),
            "$20,000; 120",
            "$500,000",
        ),
    ],
)
def test_what_only_resembles_a_findings_number_has_no_source(finding, sourced, loose):
    for numbers, has_source in ((sourced, True), (loose, False)):
        for number in filter(None, numbers.split("; ")):
            marks = [mark for mark in marks_in(f"It was {number} [F1].", {"F1": finding}) if mark.is_number]
            assert {bool(mark.finding) for mark in marks} == {has_source}, number


def test_a_citation_leads_to_the_number_of_its_own_sentence():
    marks = marks_in("We have 120 [F1]. It opened at $500,000 [F1].", {"F1": quoting("a", "a", figures=FIGURES)})

    assert [mark.figure for mark in marks if not mark.is_number] == ["customers", "opening"]
