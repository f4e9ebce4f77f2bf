import gzip
import json
import random

import pytest
import zstandard

from compaction.prices import Usage
from runs.ingest.notes import Notes
from runs.ingest.traces.assembling import transcripts_of
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Call, Compacted, Reply, Result, Said
from tests.support.agent_logs import ANSWER, FILES, LOGS, RESULT, SUMMARY, TASK, USE
from tests.support.transcripts import assistant, chat, json_lines, read, refusal, user

LINE_LOGS = {name: log for name, log in LOGS.items() if isinstance(log, list)}


def only(kind, transcript):
    return [turn for turn in transcript.turns if isinstance(turn, kind)]


@pytest.fixture
def streamed(monkeypatch):
    """Small files go the way of large ones from when this is called."""

    def begin():
        monkeypatch.setattr("runs.ingest.decoding.STREAM_ABOVE_BYTES", 0)
        monkeypatch.setattr("runs.ingest.decoding.HEAD_RECORDS", 2)
        monkeypatch.setattr("runs.ingest.spool.IN_MEMORY_CHARS", 0)

    return begin


@pytest.mark.parametrize("name", LOGS)
def test_each_format_tells_the_same_story_and_counts_usage_once(name):
    transcript = read(LOGS[name])

    first, last = only(Reply, transcript)
    assert (transcript.format, transcript.goal, transcript.warnings, transcript.total_usage) == (name, TASK, [], None)
    assert (first.calls, first.usage, last.content) == ((Call("a", "ls", "{}"),), Usage(100, 60, 7), ANSWER)
    assert only(Result, transcript) == [Result(FILES, 0)]
    assert [turn.summary for turn in only(Compacted, transcript)] == [SUMMARY] * (SUMMARY in json.dumps(LOGS[name]))
    children = [only(Reply, child)[0].content for child in transcript.children]
    assert children == ["Seen."] * (name in ("claude-code", "atif"))


@pytest.mark.parametrize("log", [*LINE_LOGS.values(), chat(), [user(), assistant(content=[USE]), user([RESULT])]])
def test_saving_and_streaming_make_no_difference_and_a_cut_line_is_named(log, streamed):
    whole, lines = read(log), json_lines(log).replace("\n", "\r\n\r\n")
    streamed()
    for data in (lines.encode("utf-8-sig"), gzip.compress(lines.encode("utf-16")), zstandard.compress(lines.encode())):
        again = read(data)
        assert (again.format, list(again.turns), again.warnings) == (whole.format, whole.turns, [])
    cut = read(lines.encode() + b'{"type": "us')
    assert list(cut.turns) == whole.turns
    assert cut.warnings == [f"line {2 * len(log) + 1}: the last line is cut off, and was left out."]
    assert f"line {2 * len(log) + 1}" in refusal(lines.encode() + b'{"a": \n' + lines.encode())


@pytest.mark.parametrize("name", ["claude-code", "codex", "deepseek-harness", "openhands", "langchain"])
def test_unknown_records_are_counted(name):
    transcript = read(LOGS[name] + [{"type": "novel", "observation": "novel"}] * 3)

    place = f"record {len(LOGS[name]) + 1} and 2 more"
    assert transcript.warnings == [f"{place}: a record of the unknown type 'novel' is kept in the original file only."]


def test_compactions_that_keep_a_long_prompt_again_and_again_are_refused():
    said, *_, condensed, _ = LOGS["openhands"]

    assert "more than 1,000,000 messages in the prompts" in refusal([said] * 2000 + [condensed] * 600)


def llm(span_id, parent, start, tokens, *said, **more):
    attributes = {"openinference.span.kind": "LLM", "llm.token_count.prompt": tokens, **more}
    attributes |= {"llm.output_messages.0.message.content": f"Reply {span_id}"}
    for index, (role, content) in enumerate(said):
        attributes |= {f"llm.input_messages.{index}.message.{k}": v for k, v in (("role", role), ("content", content))}
    return Span("t", span_id, parent, start_ns=start, attributes=attributes)


def agent(span_id, parent, **more):
    return Span("t", span_id, parent, span_id, attributes={"openinference.span.kind": "AGENT", **more})


def test_spans_in_any_order_and_repeated_give_one_transcript_whose_usage_counts_once():
    task, more = ("user", "Go."), [("assistant", "Reply a"), ("user", "More.")]
    spans = [
        agent("main", "", **{"llm.token_count.prompt": 29_899}),
        llm("wrapper", "main", 1, 3031, task),
        llm("a", "wrapper", 2, 3031, task),
        llm("b", "main", 3, 4421, task, *more),
        agent("scout", "main"),
        llm("c", "scout", 4, 10_709, ("user", "Look.")),
        llm("d", "main", 5, 11_738, ("user", "In short: go.")),
    ]
    (transcript,) = transcripts_of(spans)

    (child,) = transcript.children
    assert sum(reply.usage.input_tokens for one in (transcript, child) for reply in only(Reply, one)) == 29_899
    assert (transcript.name, transcript.total_usage, child.name, child.goal) == ("t", None, "scout", "Look.")
    assert [type(turn) for turn in transcript.turns] == [Said, Reply, Said, Reply, Compacted, Said, Reply]
    for seed in range(10):
        assert transcripts_of(random.Random(seed).sample(spans * 2, len(spans) * 2)) == [transcript]


def test_a_span_of_an_unknown_kind_is_counted():
    notes = Notes()
    transcripts_of([llm("a", "", 1, 5), agent("b", "", **{"openinference.span.kind": "NOVEL"})], notes)

    assert notes.warnings() == ["span 'b': a record of the unknown type 'novel' is kept in the original file only."]


def test_spans_whose_parents_loop_or_are_missing_still_count():
    spans = [llm("a", "b", 1, 5), llm("b", "a", 2, 5), llm("c", "lost", 3, 5), llm("d", "d", 4, 5)]

    assert len(only(Reply, transcripts_of(spans)[0])) == 4
