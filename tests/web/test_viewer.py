"""Trees, tables, diffs and logs, and that a range means the same bytes in each."""

import csv
import html
import io
import json
import re

import pytest
from django.template.loader import render_to_string
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from compaction.messages import Span
from evidence.models import Evidence
from evidence.reading import open_evidence
from evidence.writing import JSON, TEXT
from runs.views.sources import shown_source
from runs.views.viewer import formats, waypoints
from runs.views.viewer.showing import Wanted, show
from runs.views.viewer.tables import table_window
from tests.web.site import stored_evidence

CSV = '\ufeffid,客户,note,amount\r\n1,Zoë,"two\r\nlines, ""quoted""",10.50\r\n2,张伟,5" disk,"1,240.50"\r\n'.encode()
ROWS = [{"id": n, "name": f"客户 {n}", "note": 'a "b", [c]\n\\'} for n in range(2000)]
few = settings(max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
WORDS = st.text('a,"\n\\[}é😀 ', max_size=8)


def span_of(ref, content, wanted):
    start = content.index(wanted.encode())
    return Span(ref, start, start + len(wanted.encode()))


def plain(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def marks(markup):
    return [plain(text) for text in re.findall("<mark>(.*?)</mark>", markup, re.DOTALL)]


@pytest.fixture
def opened(admin):
    return lambda content, media_type=TEXT: open_evidence(admin, stored_evidence(admin, content, media_type))


def test_the_view_follows_the_media_type_and_the_content(opened):
    cases = [
        (CSV, TEXT, "table"),
        (b"a\tb\tc\n1\t2\t3\n", TEXT, "table"),
        (b"one\n1\n", "text/csv", "table"),
        (b'[{"a": 1}, {"a": 2}]', TEXT, "table"),
        (b'{"a": 1}\n{"a": 2}\n', TEXT, "table"),
        (b'{"rows": [{"a": 1}, {"a": 2}]}', JSON, "json"),
        (b'\xef\xbb\xbf[1, {"cut": "he', TEXT, "json"),
        (b"--- a\n+++ b\n@@ -1 +1 @@\n-x\n+y\n", TEXT, "diff"),
        (b"10:00:00,123 INFO up\n10:00:01,456 \x1b[31mERROR\x1b[0m down\n10:00:02,000 INFO up\n", TEXT, "log"),
        (b"Well, yes.\nNo, never.\nOh, fine.\n", TEXT, "text"),
        (b"[File: a.py (3 lines)]\n", TEXT, "text"),
        (b"     1\timport os\n     2\timport re\n     3\tpass\n", TEXT, "text"),
    ]
    assert [formats.detect(opened(*case[:2])).views[0] for case in cases] == [case[2] for case in cases]


@pytest.mark.parametrize(
    ("cited", "shown"),
    [("张伟", ["张伟"]), ('\r\nlines, ""q', ['\nlines, "q']), ('k,"1,2', ["k", "1,2"]), ("id", ["id"])],
)
def test_a_table_marks_exactly_the_cited_bytes(admin, read, cited, shown):
    span = span_of(stored_evidence(admin, CSV), CSV, cited)
    page = read(f"/evidence/{span.ref}/", range=f"{span.start}-{span.end}")
    assert marks(page.html) == shown
    assert len(page.all("tr", **{"class": "hit"})) == 1
    assert page.table()[1][3].replace(" ", "") == "1,240.50"


@few
@given(st.lists(st.lists(WORDS, min_size=3, max_size=3), min_size=1, max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_any_byte_leads_to_the_row_that_the_csv_module_reads(opened, monkeypatch, rows, ending):
    monkeypatch.setattr(waypoints, "STRIDE", 16)
    csv.writer(file := io.StringIO(), lineterminator=ending).writerows([["a", "b", "c"], *rows])
    original = opened(file.getvalue(), "text/csv")
    shape = formats.detect(original).table
    for offset in range(7, original.size, 5):
        row = table_window(original, shape, offset, 1).rows[0]
        assert row.start <= offset < row.end
        assert [cell.text.plain() for cell in row.cells] == rows[row.number - 1]


@few
@given(
    st.recursive(WORDS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=12),
    st.booleans(),
)
def test_a_range_is_found_after_any_json(opened, monkeypatch, value, escaped):
    monkeypatch.setattr(waypoints, "STRIDE", 16)
    content = json.dumps({"list": [value] * 60 + [{"total": "€12"}]}, ensure_ascii=escaped).encode()
    original = opened(content, JSON)
    span = span_of(original.evidence.ref, content, "\\u20ac12" if escaped else "€12")
    shown = show(original, Wanted("json", (span.start, span.end)))
    assert (shown.view, marks(shown.html)) == ("json", ["€12"])
    assert shown_source(original.evidence.workspace, span).where in ("list › item 61", "Row 61")


@pytest.mark.parametrize(
    ("view", "content"),
    [
        ("json", json.dumps({"rows": ROWS[:700]}, indent=1)),
        ("json", json.dumps({"text": "".join(f"客户 {n}\n" for n in range(2000))})),
        ("table", json.dumps(ROWS[:700], indent=1)),
        ("table", "\n".join(map(json.dumps, ROWS[:700]))),
        ("table", "id,name\n" + "".join(f'{n},"客户 {n}\n"\n' for n in range(700))),
    ],
    ids=["tree", "string", "array", "lines", "csv"],
)
def test_paging_either_way_skips_nothing(opened, view, content):
    original = opened(content)
    forward, back = [show(original, Wanted(view))], [show(original, Wanted(view, before=original.size))]
    while forward[-1].end < original.size:
        forward.append(show(original, Wanted(view, at=forward[-1].end)))
        assert forward[-1].end > forward[-2].end
    while back[0].start:
        back.insert(0, show(original, Wanted(view, before=back[0].start)))
        assert back[0].start < back[1].start <= back[0].end
    assert {shown.view for shown in forward + back} == {view}
    assert len(forward) > 1
    if "text" not in content[:9]:
        for pages in (forward, back):
            numbers = re.findall(r"客户 (\d+)", plain("".join(shown.html for shown in pages)))
            assert set(map(int, numbers)) == set(range(700))


def test_what_a_view_cannot_show_is_shown_plainer_with_the_reason(admin, read):
    for content, why in [("[" * 5000, "nested more than"), ('a,b,c\n1,2,3\n4,5,6\n"' + "x" * 99_000, "never closes")]:
        page = read(f"/evidence/{stored_evidence(admin, content)}/", range=f"{len(content) - 2}-{len(content)}")
        assert why in page.text
        assert marks(page.html) == [content[-2:]]
    content = b'{"rows": [{"a": 1}, {"a": 2}], "total": 345}'
    span = span_of(stored_evidence(admin, content), content, "345")
    assert marks(read(f"/evidence/{span.ref}/", view="table", range=f"{span.start}-{span.end}").html) == ["345"]


def test_every_view_is_inert_and_small(admin, read):
    bad = "<script>\x1b[31m\u202e&"
    for content in (
        json.dumps({bad: [bad * 9000]}),
        json.dumps([{bad: bad}] * 3000),
        json.dumps([[]] * 30_000),
        f"a,{bad},c\n" + f"{bad},{bad},{bad}\n" * 3000,
        f"ERROR {bad * 20}\n" * 900,
    ):
        page = read(f"/evidence/{stored_evidence(admin, content)}/", range=f"0-{len(content)}")
        assert not re.search("<script>|\x1b|\u202e", page.html)
        assert len(page.html.encode()) < 200_000


def test_diffs_and_logs_are_coloured_and_the_text_is_not(admin, read):
    diff = "@@ -1 +1 @@\n-x\n+y"
    at = f"/evidence/{stored_evidence(admin, diff)}/"
    assert re.findall('<div class="(hunk|added|removed)"', read(at).html) == ["hunk", "removed", "added"]
    assert 'class="added"' not in read(at, view="text").html
    log = "INFO up\n\x1b[31mERROR\x1b[0m down\nlevel=warn slow\n"
    page = read(f"/evidence/{stored_evidence(admin, log)}/")
    assert re.findall('<div class="(info|failure|caution)"', page.html) == ["info", "failure", "caution"]


def test_a_source_shows_rows_values_or_lines(admin):
    def source(content, cited, **options):
        content = content.encode()
        shown = shown_source(admin.workspace, span_of(stored_evidence(admin, content), content, cited), **options)
        return shown, render_to_string("evidence/source.html", {"source": shown})

    for content in (
        "id,name,n\n" + "".join(f"{n},客户 {n},1\n" for n in range(2000)),
        json.dumps(ROWS, ensure_ascii=False),
    ):
        shown, page = source(content, "客户 1500")
        assert (shown.where, marks(page), shown.cut) == ("Row 1,501", ["客户 1500"], False)
        assert re.findall(r"客户 (\d+)", page) == ["1498", "1499", "1500", "1501", "1502"]
        assert "name" in page
        assert shown.url in page
    shown, page = source('{"x": 1, "july": {"net_revenue": 1.10, "by": {"eu": "a\\nb"}}}', "1.10")
    assert shown.where == "july"
    assert [(e.label, plain(e.html), e.cited) for e in shown.entries] == [
        ("net revenue", "1.10", True),
        ("by › eu", "a\nb", False),
    ]
    lines = "".join(f"line {n} é\r\n" for n in range(1, 900))
    shown, page = source(lines, "500 é", context_lines=1)
    assert ([entry.label for entry in shown.entries], marks(page)) == (["499", "500", "501"], ["500 é"])
    assert source(lines, lines)[0].cut
    shown, page = source("é" * 200_000 + "needle" + "x" * 200_000, "needle")
    assert (marks(page), len(page) < 2000) == (["needle"], True)
    Evidence.objects.filter(ref=shown.span.ref).update(blob=None, salt=None)
    assert "has been erased" in render_to_string(
        "evidence/source.html", {"source": shown_source(admin.workspace, shown.span)}
    )
