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
