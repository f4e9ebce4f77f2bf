import json

import pytest

from access.errors import BadInput
from evidence.models import Evidence
from evidence.reading import open_evidence
from runs.ingest.exporting import export_messages
from runs.ingest.importing import import_transcript
from runs.ingest.reading import FORMAT_NAMES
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
@pytest.mark.parametrize("format_name", [name for name in FORMAT_NAMES if name != "anthropic"])
def test_a_corpus_file_of_each_format_is_stored_with_its_counts_and_survives_an_export(admin, format_name):
    entry = min(corpus_entries(format_name), key=lambda entry: (not entry["tool_calls"], entry["assistant_turns"]))
    run = import_transcript(admin, entry["file"], (CORPUS / entry["file"]).read_bytes()).run
    again = import_transcript(admin, "again.json", b"".join(export_messages(admin, run.uid))).run

    for one in (run, again):
        results = [event for event in events_between(one) if event.kind == "tool_result"]
        counts = [entry[key] for key in ("assistant_turns", "tool_calls", "tool_results")]
        assert [one.steps, one.tool_calls, len(results)] == counts
        assert verify_run(one) is None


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
