"""Whatever is done to a file, the reader gives a sound transcript or a refusal."""

import gzip
import json
import os

import pytest
import zstandard
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from access.errors import BadInput
from runs.ingest.transcript import Compacted, Reply, Result
from tests.support.agent_logs import LOGS
from tests.support.transcripts import assistant, call, chat, json_lines, read, swe_run, tool, user

RICH = [
    user([{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": "x"}}]),
    assistant(call("a"), call("b"), usage={"prompt_tokens": 5}, reasoning="Hm.", refusal=None, audio=None),
    tool("b", [{"type": "text", "text": "B"}], name="ls"),
    assistant(function_call={"name": "ls", "arguments": {}}),
    tool("a"),
]
SAMPLES = [chat(), {"system": "Hi", "model": "m", "messages": RICH}, swe_run(), {"history": swe_run()["history"]}]
SAMPLES += LOGS.values()
FILES = [json.dumps(sample).encode() for sample in SAMPLES] + [json_lines(RICH).encode(e) for e in ("utf-8", "utf-16")]
FILES += [pack(FILES[0]) for pack in (lambda data: gzip.compress(data, mtime=0), zstandard.compress)]
WORDS = st.sampled_from(["", "\0\ud800", "a", "role", "type", "text", "content", "assistant", "tool", "thinking"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
EXAMPLES = int(os.environ.get("TEST_FUZZ_EXAMPLES", "300"))
quick = settings(max_examples=EXAMPLES, deadline=None, database=None)


def slots(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


def assert_sound_or_refused(source):
    try:
        turns, message = read(source).turns, None
    except BadInput as error:
        turns, message = [], str(error)
    assert message is None or (message.startswith("run.json: ") and message.isprintable())
    open_calls = set()
    for turn in turns:
        if isinstance(turn, Reply):
            open_calls = set(range(len(turn.calls)))
            texts = [turn.content, turn.reasoning, *(text for made in turn.calls for text in vars(made).values())]
            assert all(isinstance(text, str) for text in texts)
            continue
        assert isinstance(turn.summary if isinstance(turn, Compacted) else turn.text, str)
        if isinstance(turn, Result) and turn.call is not None:
            assert turn.call in open_calls
            open_calls.remove(turn.call)
        else:
            open_calls = set()


@pytest.mark.parametrize("sample", SAMPLES)
@seed(1)
@settings(quick, max_examples=EXAMPLES // 5)
@given(st.data())
def test_changed_values(sample, data):
    sample = json.loads(json.dumps(sample))
    for _ in range(data.draw(st.integers(1, 3))):
        if not (places := list(slots(sample))):
            break
        parent, key = places[data.draw(st.integers(0, len(places) - 1))]
        if data.draw(st.booleans()):
            parent[key] = data.draw(VALUES)
        else:
            del parent[key]
    assert_sound_or_refused(sample)


@seed(1)
@quick
@given(st.sampled_from(FILES), st.integers(0, 1000), st.integers(0, 1000), st.binary(max_size=4))
def test_changed_bytes(file, start, length, inserted):
    assert_sound_or_refused(file[:start] + inserted + file[start + length :])
