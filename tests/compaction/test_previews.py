import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compaction.messages import Span, render
from compaction.policy import Output
from compaction.previews import preview
from compaction.tokens import estimate


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("a1 \n😀é中,", min_size=1, max_size=12), st.integers(300, 3000), st.integers(60, 600))
def test_a_preview_fits_and_never_cuts_a_character(unit, repeats, tokens):
    content = (unit * repeats).encode()
    parts = preview(Output("ev_aaaaaaaaaaaa", content, 8000), tokens, estimate)

    text = render(parts, lambda ref, start, end: content[start:end])
    assert estimate(text) <= tokens
    assert "\ufffd" not in text
    assert f"{len(content):,} bytes" in text
    spans = [part for part in parts if isinstance(part, Span)]
    assert all(0 <= span.start <= span.end <= len(content) for span in spans)


def shown(content, tokens=400, **output):
    content = content.encode() if isinstance(content, str) else content
    parts = preview(Output("ev_aaaaaaaaaaaa", content, 8000, **output), tokens, estimate)
    text = render(parts, lambda ref, start, end: content[start:end])
    assert estimate(text) <= tokens
    assert text.startswith(f"[ev_aaaaaaaaaaaa: {len(content):,} bytes")
    return text


ORDERS = {"orders": [{"id": f"O-{n}", "note": "x" * 500, "late": n == 700} for n in range(900)], "page": {"next": "c9"}}


def test_json_enters_as_its_shape_and_the_fields_that_the_tool_declares():
    content = json.dumps(ORDERS)[:-1] + ', "total": 12345678901234567.890}'
    text = shown(content, fields=["total", "orders[700].id", "orders[*].id", "absent"])

    assert '{"orders": [{"id": "O-0", "note": "xxx' in text
    assert "900 items in all" in text
    assert '"page": {"next": "c9"}' in text
    assert "\ntotal = 12345678901234567.890\n" in text
    assert '\norders[700].id = "O-700"\n' in text


@pytest.mark.parametrize(
    "content",
    [
        "[" * 5000 + "]" * 5000,
        json.dumps({str(n): list(range(50)) for n in range(3000)}),
        json.dumps(ORDERS)[:-9],
        '["\\ud800"' + ",1" * 900 + "]",
    ],
    ids=["deep", "wide", "cut", "surrogate"],
)
def test_awkward_json_still_gets_a_preview_that_fits(content):
    assert "shown in part" in shown(content)


@pytest.mark.parametrize(("separator", "newline"), [(",", "\n"), ("\t", "\r\n"), (";", "\n")])
def test_a_table_enters_as_its_header_its_row_count_and_a_few_rows(separator, newline):
    rows = [["id", "name", "sum"], *([f"R{n}", '"two\nlines"' if n == 50 else "Acme", "9"] for n in range(1, 2001))]
    text = shown(newline.join(map(separator.join, rows)) + newline)

    assert "a table of 2,000 rows" in text
    assert text.splitlines()[1:3] == [separator.join(rows[0]), separator.join(rows[1])]
    assert separator.join(rows[-1]) in text
    assert len(text.splitlines()) < 15


def test_a_markdown_table_does_not_count_its_rule_as_a_row():
    assert "a table of 500 rows" in shown("| id | sum |\n|---|---|\n" + "| a | 1 |\n" * 500)


def test_a_log_enters_as_head_tail_and_one_line_of_each_kind_of_error():
    lines = [f"2026-07-01 10:00:00,{n:03} INFO job {n} done" for n in range(1, 900)]
    for number in (300, 301, 302):
        lines[number - 1] = f"2026-07-01 10:00:00,{number} ERROR job {number}: disk full"
    lines[599] = "PermissionError: [Errno 13] /srv/out"
    lines[199] = "2026-07-01T10:00:00.200Z WARN job 200 is slow"
    text = shown("\n".join(lines))

    assert "line 200: 2026-07-01T10:00:00.200Z WARN job 200 is slow" in text
    assert all(part in text for part in ("899 lines", "job 1 done", "job 899 done", "left out: 4]"))
    assert (
        "line 300: 2026-07-01 10:00:00,300 ERROR job 300: disk full\nline 600: PermissionError: [Errno 13] /srv/out"
        in text
    )


@pytest.mark.parametrize("line", ['{{"level":"{}","msg":"job {}"}}', "level={},job={},host=a", "[{}], job {}"])
def test_a_log_whose_lines_split_evenly_is_not_taken_for_a_table(line):
    text = shown("\n".join(line.format("ERROR" if n == 450 else "INFO", n) for n in range(900)))

    assert f"line 451: {line.format('ERROR', 450)}" in text


def test_source_code_enters_with_the_names_in_the_part_left_out():
    code = "".join(
        f"def handle_{word}():\n" + "    pass  # nothing to do here\n" * 40 for word in ("one", "refund", "last")
    )

    assert "handle_refund" in shown(code)


def test_binary_data_is_named_and_not_shown():
    assert shown(bytes(range(128, 256)) * 50).endswith("of binary data, not shown]")
