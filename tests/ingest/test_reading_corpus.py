import pytest

from access.errors import BadInput
from runs.ingest.reading import read_transcript
from runs.ingest.transcript import Reply, Result, Said
from tests.support.corpus import CORPUS, corpus_entries, needs_corpus

pytestmark = needs_corpus
UNREAD = ("mini-swe-agent", "deepseek-harness", "claude-code", "codex", "atif", "openhands", "langchain", "otlp")


def each_file(*formats):
    return pytest.mark.parametrize(
        "entry", [pytest.param(entry, id=entry["file"]) for entry in corpus_entries(*formats)]
    )


def read(entry):
    return read_transcript(entry["file"], (CORPUS / entry["file"]).read_bytes())


@each_file("openai-chat", "swe-agent")
def test_counts_match_the_manifest(entry):
    transcript = read(entry)
    replies = [turn for turn in transcript.turns if isinstance(turn, Reply)]
    results = [turn for turn in transcript.turns if isinstance(turn, Result)]
    assert transcript.format == entry["format"]
    assert len(replies) == entry["assistant_turns"]
    assert sum(len(reply.calls) for reply in replies) == entry["tool_calls"]
    assert len(results) == entry["tool_results"]
    assert max(len(result.text) for result in results) == entry["largest_tool_result_chars"]
    assert Said("user", transcript.goal) in transcript.turns
    assert transcript.warnings == []


@each_file(*UNREAD)
def test_other_formats_are_refused_with_those_that_are_read(entry):
    with pytest.raises(BadInput, match="reads OpenAI-style message lists and SWE-agent trajectories"):
        read(entry)
