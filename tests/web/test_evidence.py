import html
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evidence.models import Blob, Evidence
from evidence.reading import open_evidence
from evidence.writing import JSON
from runs.views import windows
from tests.web.site import stored_evidence

LOG = "".join(f"line {number} é😀\n" for number in range(1, 20_001)).encode()
PIECES = st.sampled_from([b"a", b"\n", b"\r\n", b"<", "😀".encode(), b"\xff", b"ab\n"])


def marked(page):
    return [html.unescape(text) for text in re.findall("<mark>(.*?)</mark>", page.html)]


def test_a_line_a_range_and_a_match_each_have_an_address(admin, read):
    at = f"/evidence/{stored_evidence(admin, LOG)}/"
    assert marked(read(at, line=15_000)) == ["line 15000 é😀"]
    start = LOG.index(b"777 ")
    assert marked(read(at, range=f"{start}-{start + 19}")) == ["777 é😀", "line 778"]
    page, found = read(at, find="LINE 1999"), []
    for _ in range(12):
        found.append(re.search(r">(\d+)</a><code[^>]*><mark>", page.html)[1])
        page = read(at + page.link(**{"data-shortcut": "n"}))
    assert found == ["1999", *(str(line) for line in range(19_990, 20_000)), "1999"]
    assert "is not in this evidence" in read(at, find="absent").text
    assert "the last is 20,000" in read(at, 400, line=20_001).text
    assert "line 20000" in read(at + read(at).link(title="End")).text


@settings(max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(PIECES, st.sampled_from([1, 3, 700, 20_001])), min_size=1, max_size=6))
def test_paging_either_way_shows_every_byte_once(admin, runs):
    content = b"".join(piece * min(times, 700 if b"\n" in piece else times) for piece, times in runs)
    original = open_evidence(admin, stored_evidence(admin, content))
    at = 0
    while at < len(content):
        window = windows.text_window(original, at)
        assert window.start == at < window.end
        assert window.lines[0].label == str(content[:at].count(b"\n") + 1)
        assert not any("\\xf0" in line.html for line in window.lines), "a character was cut"
        at = window.end
    while at:
        window = windows.text_window_before(original, at)
        assert window.start < at == window.end
        at = window.start


def test_json_is_a_tree_without_changing_its_values(admin, read):
    ref = stored_evidence(admin, b'{"a":1.10,"a":12345678901234567890123}', JSON)
    at = f"/evidence/{ref}/"
    assert "a : 1.10 # a : 12345678901234567890123" in read(at).text
    assert marked(read(at, range="5-9")) == ["1.10"]


def test_binary_is_hex_and_control_characters_are_visible(admin, read):
    at = f"/evidence/{stored_evidence(admin, bytes(range(256)) * 20)}/"
    assert "00000040 40 41 42" in read(at).text
    assert marked(read(at, range="65-67")) == ["41 42"]
    assert "000013f0" in read(at + read(at).link(title="End")).text
    ref = stored_evidence(admin, b"a long line: \x1b[2Jred\rover\x00")
    assert "␛[2Jred␍over␀" in read(f"/evidence/{ref}/").text.replace(" ", "")
    assert "\\xff" in read(at, view="text").text


def test_it_leads_to_its_event_and_its_sources(admin, read):
    source = stored_evidence(admin, b"first")
    page = read(f"/evidence/{stored_evidence(admin, b'second', sources=(source,))}/")
    assert f"/evidence/{source}/" in page.links()
    assert "Output" in read(page.links("/events/")[0]).text


@pytest.mark.parametrize("content", [b"", b"<script>\0\xff\xed\xa0\x80", LOG], ids=len)
def test_a_download_is_the_exact_bytes_as_an_attachment(admin, operator, read, content):
    at = f"/evidence/{stored_evidence(admin, content, 'text/html')}/"
    response = operator.get(read(at).links("download")[0])
    assert response.getvalue() == content
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"].startswith("attachment")
    assert (response["Content-Length"], response["X-Content-Type-Options"]) == (str(len(content)), "nosniff")


def test_damaged_and_erased_evidence_is_explained(admin, read):
    evidence = Evidence.objects.filter(ref=stored_evidence(admin, b"a secret"))
    at = f"/evidence/{evidence.get().ref}/"
    Blob.objects.filter(pk=evidence.get().blob_id).update(frames=b"junk")
    assert "cannot be read" in read(at, 409).text
    assert "is damaged" in read(f"{at}download/", 409).text
    evidence.update(blob=None, salt=None)
    assert "has been erased" in read(at, range="0-3", find="a").text
    assert "has been erased" in read(f"{at}download/", 409).text
