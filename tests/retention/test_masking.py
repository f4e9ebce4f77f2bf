import html
import json
import unicodedata
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from access.errors import BadInput
from compaction.messages import MASK
from evidence.masking import Wanted

NAME = "Zoë O'Brien/😀 <z@x.io>"
SPELLINGS = {
    "plain": NAME.encode(),
    "upper case": NAME.upper().encode(),
    "wrapped": NAME.replace(" ", "\r\n   ").encode(),
    "decomposed": unicodedata.normalize("NFD", NAME).encode(),
    "json": json.dumps(NAME)[1:-1].replace("/", "\\/").encode(),
    "json twice": json.dumps(json.dumps(NAME)[1:-1])[1:-1].encode(),
    "url": quote(NAME, safe="").encode(),
    "form": quote_plus(NAME).encode(),
    "html": html.escape(NAME).encode("ascii", "xmlcharrefreplace"),
    "python bytes": repr(NAME.encode() + b'"')[2:-2].encode(),
    "utf-16": NAME.encode("utf-16-le"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_blacked_out_and_no_other_byte_moves(spelling):
    copy = SPELLINGS[spelling]
    masked = Wanted(NAME, MASK).masked(b"\xff before " + copy + b" after")
    assert len(masked) == len(copy) + 15
    assert masked.replace(MASK.encode(), b"").replace(b"*", b"") == b"\xff before  after"


_text = st.text('nab "\\\né/', max_size=8)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_text, st.sampled_from(["nanab", "éab na", 'a"b\\n', "b\na/b"]), _text, st.booleans())
def test_nested_json_stays_json_and_has_no_copy_left(before, text, after, ascii_only):
    inner = json.dumps({"q": before + text + after}, ensure_ascii=ascii_only)
    content = json.dumps({"arguments": inner}, ensure_ascii=ascii_only).encode()
    masked = Wanted(text, MASK).masked(content)
    assert len(masked) == len(content)
    assert text not in json.loads(json.loads(masked)["arguments"])["q"]


@pytest.mark.parametrize("text", ["abc", "x" * 501, "****", f"abcd{MASK}", "abcd\0", "abcd\udc80"])
def test_an_unfit_text_is_refused(text):
    with pytest.raises(BadInput):
        Wanted(text, MASK)


def test_the_longest_text_is_found():
    text = "é ü-" * 124 + "end"
    assert Wanted(text, MASK).is_in(json.dumps(text).encode())
