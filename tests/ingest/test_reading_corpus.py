import re

import pytest

from compaction.prices import Usage
from runs.ingest.reading import FORMAT_NAMES, read_transcript
from runs.ingest.transcript import Compacted, Reply, Result
from tests.support.corpus import CORPUS, corpus_entries, needs_corpus

pytestmark = needs_corpus


def read(file):
    return read_transcript(file, (CORPUS / file).read_bytes())


def all_turns(transcript, kind):
    own = [turn for turn in transcript.turns if isinstance(turn, kind)]
    return own + [turn for child in transcript.children for turn in all_turns(child, kind)]


@pytest.mark.parametrize("entry", [pytest.param(entry, id=entry["file"]) for entry in corpus_entries(*FORMAT_NAMES)])
def test_counts_match_the_manifest(entry):
    transcript = read(entry["file"])
    replies, results = all_turns(transcript, Reply), all_turns(transcript, Result)
    assert transcript.format == entry["format"]
    assert len(replies) == entry["assistant_turns"]
    assert sum(len(reply.calls) for reply in replies) == entry["tool_calls"]
    assert len(results) == entry["tool_results"]
    assert max((len(result.text) for result in results), default=0) == entry["largest_tool_result_chars"]
    assert transcript.goal
    assert [warning for warning in transcript.warnings if not re.search("another file|moved up", warning)] == []


def test_no_file_of_the_corpus_is_passed_over():
    assert len(corpus_entries(*FORMAT_NAMES)) == 87


def test_usage_adds_up_to_the_total_that_codex_itself_reports():
    replies = all_turns(read(corpus_entries("codex")[0]["file"]), Reply)
    total = sum((reply.usage for reply in replies), Usage())
    assert (total.input_tokens, total.cached_tokens, total.output_tokens) == (132_921, 104_448, 3657)


def test_compactions_and_sub_agents_carry_over():
    found = [turn for entry in corpus_entries("claude-code") for turn in all_turns(read(entry["file"]), Compacted)]
    assert [bool(turn.summary and turn.tokens_before) for turn in found] == [True] * 4
    (partial,) = all_turns(read("deepseek-harness/snapshots/compaction-recovery.session.jsonl"), Compacted)
    assert (partial.dropped, partial.usage) == ((0, 1), Usage(20, 0, 4))
    assert len(read("atif/vibelens/64da7265-8f07-4967-b79f-0ae374c13330.json").children) == 5
