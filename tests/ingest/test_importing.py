import json

import pytest

from access.errors import BadInput
from evidence.models import Evidence
from evidence.reading import open_evidence
from runs.ingest.importing import import_transcript
from runs.models import Run
from runs.record.prompts import request_at_step
from runs.record.reading import events_between
from runs.record.verify import verify_run
from tests.support.corpus import CORPUS, corpus_entries, needs_corpus

CALL = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "List the files."},
    {"role": "assistant", "content": "", "reasoning_content": "Easy.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "a.txt"},
    {"role": "assistant", "content": "One file."},
]


def imported(admin, messages):
    return import_transcript(admin, "chat.json", json.dumps(messages).encode())


@needs_corpus
def test_every_corpus_file_in_a_format_that_we_read_imports_with_its_counts(admin):
    entries = corpus_entries("openai-chat", "swe-agent")
    assert len(entries) == 52
    for entry in entries:
        run = import_transcript(admin, entry["file"], (CORPUS / entry["file"]).read_bytes()).run
        results = [event for event in events_between(run) if event.kind == "tool_result"]
        candidates = sorted(results, key=lambda event: -event.payload.size)[:10]
        largest = max(len(open_evidence(admin, event.evidence).read().decode()) for event in candidates)
        counts = [entry[key] for key in ("assistant_turns", "tool_calls", "tool_results", "largest_tool_result_chars")]
        assert [run.steps, run.tool_calls, len(results), largest] == counts, entry["file"]
        assert verify_run(run) is None


def test_an_imported_run_reads_like_a_native_one_and_owns_up_to_what_the_file_lacks(admin):
    run = imported(admin, MESSAGES).run

    assert (run.status, run.steps, run.tool_calls, run.estimated, run.cost_usd) == ("imported", 2, 1, True, None)
    request = request_at_step(run, 2)
    assert (json.loads(request.body)["messages"], request.exact) == (MESSAGES[:4], None)
    source = next(event for event in events_between(run) if event.kind == "source_file")
    assert json.loads(open_evidence(admin, source.evidence).read()) == MESSAGES


def test_a_repeat_gives_the_existing_run(admin):
    first, second = imported(admin, MESSAGES), imported(admin, MESSAGES)

    assert (first.created, second.created, second.run.uid, Run.objects.count()) == (True, False, first.run.uid, 1)


def test_hostile_names_and_texts_import_and_stay_out_of_the_events(admin):
    odd = "\0\ud800\x1b[31m <b>"
    call = {"id": odd, "type": "function", "function": {"name": odd, "arguments": odd}}
    messages = [
        {"role": "tool", "tool_call_id": "orphan", "content": odd},
        {"role": "user", "content": odd},
        {"role": "assistant", "content": odd, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": odd, "content": odd},
        {"role": "assistant", "content": "Done."},
    ]
    run = import_transcript(admin, "bad\udcff.json", json.dumps(messages).encode()).run

    results = [event for event in events_between(run) if event.kind == "tool_result"]
    assert [event.payload.tool for event in results] == ["", ""]
    assert open_evidence(admin, results[1].evidence).read().decode(errors="surrogatepass") == odd
    assert len(json.loads(request_at_step(run, 2).body)["messages"]) == 4
    assert verify_run(run) is None


def test_an_unreadable_file_leaves_nothing_behind(admin):
    with pytest.raises(BadInput, match=r"chat\.json.*message 6"):
        imported(admin, [*MESSAGES, {"role": "assistant", "tool_calls": 7}])

    assert (Run.objects.count(), Evidence.objects.count()) == (0, 0)
