import gzip
import json
import time

import pytest

from runs.ingest.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_LINES, MAX_MESSAGES, MAX_VALUES
from tests.support.transcripts import assistant, call, chat, json_lines, read, refusal, tool, user

LINES = json_lines(chat())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n \n"])
@pytest.mark.parametrize(
    "text", [LINES, "\n" + json.dumps(chat(), indent=2, ensure_ascii=False)], ids=["lines", "json"]
)
def test_encodings_and_line_endings_make_no_difference(text, newline, encoding):
    assert read(text.replace("\n", newline).encode(encoding)) == read(chat())


def test_nul_and_lone_surrogates_are_kept():
    assert read([user("a\0b\ud83d")]).goal == "a\0b\ud83d"
    assert read(json_lines([user("\udc80")]).encode("utf-8", "surrogatepass")).goal == "\udc80"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_last_line_cut_at_any_byte_is_left_out_with_a_warning(encoding):
    last = '{"role": "user", "content": "📁\\u00e9\\n", "n": [-1.5e+3, true, null, {}]}'.encode(encoding)
    for length in range(1, len(last)):
        transcript = read(LINES.encode(encoding) + last[:length])
        assert transcript.turns == read(chat()).turns
        assert transcript.warnings == ["line 6: the last line is cut off, and was left out."]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b" \n", "the file is empty"),
        (b"Dear diary", "line 1, column 1: this is not JSON. AgentOps reads"),
        (b'[\n {"role": "user",, }]', "line 2, column 18: not valid JSON"),
        (b'[\n {"role": "us', "line 2, column 11: the file ends before its JSON does"),
        (b'[\n "caf\xe9"]', "line 2, column 6: byte 0xe9 is not valid UTF-8"),
        (f'{LINES}{{"role": "us\n{LINES}'.encode(), "line 6, column 13: not valid JSON"),
        (f'{LINES}{{"role": user}}'.encode(), "line 6, column 10: not valid JSON"),
        (f'{LINES}\n{{"role": "user"}}'.encode(), "message 6 (line 7), field content"),
        (b"[" + b"9" * 5000 + b"]", "too many digits"),
        (gzip.compress(b"[]", mtime=0)[:-3], "may be damaged or cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_place_and_cause(data, expected):
    assert expected in refusal(data)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: b"[" * (MAX_FILE_BYTES + 1), "larger than 100 MB"),
        (lambda: b"[" * 100_000, "nested more than 100 deep"),
        (lambda: b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "nested more than 100 deep"),
        (lambda: b"[" + b"0," * MAX_VALUES + b"0]", "more than 3,000,000 JSON values"),
        (lambda: [user("")] * (MAX_MESSAGES + 1), "more than 250,000 messages"),
        (lambda: [user([""] * (MAX_MESSAGES + 1))], "more than 250,000 parts"),
        (lambda: b"{}   \n" * (MAX_LINES + 1), "more than 1,000,000 lines"),
        (lambda: [assistant(*[{"name": "ls"}] * (MAX_MESSAGES + 1))], "more than 250,000 tool calls"),
    ],
)
def test_limits(make, expected):
    assert expected in refusal(make())


def test_commas_in_a_text_are_not_values():
    assert len(read([user('",' * (MAX_VALUES + 1))]).goal) == 2 * (MAX_VALUES + 1)


def test_pairing_many_parallel_calls_takes_linear_time():
    def seconds(count):
        messages = [assistant(*(call(str(n)) for n in range(count))), *(tool(str(n)) for n in reversed(range(count)))]
        started = time.process_time()
        assert len(read(messages).turns) == count + 1
        return time.process_time() - started

    # Sixteen times the input: quadratic work would take 256 times as long.
    assert seconds(16_000) < 80 * seconds(1_000)
