import gzip
import json
import tracemalloc
import zipfile
from decimal import Decimal
from io import BytesIO

import pytest
import zstandard

from access.errors import Conflict
from compaction.prices import Usage
from evidence.models import Evidence
from evidence.reading import open_evidence
from runs.finding import find_run
from runs.ingest.appending import priced
from runs.ingest.exporting import export_messages
from runs.ingest.importing import import_file, import_transcript
from runs.ingest.limits import MAX_MEMBERS
from runs.models import Run
from runs.record.prompts import request_at_step
from runs.record.reading import events_between
from runs.record.verify import verify_run
from runs.retention.requests import erase_run
from tests.support.agent_logs import LOGS, SUMMARY, TASK
from tests.support.transcripts import chat, json_lines

SESSION = json_lines(LOGS["claude-code"]).encode()


def zipped(members):
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def outcomes(actor, data, on_progress=None):
    return list(import_file(actor, "in", BytesIO(data), on_progress))


def prompt(run, step):
    return [message["content"] for message in json.loads(request_at_step(run, step).body)["messages"]]


def test_sub_agents_compactions_and_prices_carry_over(admin):
    run = import_transcript(admin, "session.jsonl", SESSION).run

    child, each = run.offspring.get(), priced(run.workspace, "deepseek/deepseek-flash", Usage(100, 60, 7))["cost_usd"]
    assert each in (Decimal("0.00002076"), Decimal("0.00001038"))
    assert (child.relation, child.status, child.steps, child.cost_usd) == ("subtask", "imported", 1, each)
    assert (run.steps, run.compactions, run.input_tokens, run.cost_usd, run.estimated) == (2, 1, 300, 3 * each, False)
    assert (prompt(run, 1), prompt(run, 2)) == ([TASK], [SUMMARY])
    assert (verify_run(run), verify_run(child)) == (None, None)
    partly = import_transcript(admin, "events.json", json.dumps(LOGS["openhands"]).encode()).run
    assert (prompt(partly, 2), partly.cost_usd) == ([TASK, SUMMARY], None)


def test_the_same_content_however_saved_is_one_run(admin):
    text = SESSION.decode().replace("\n", "\r\n")
    forms = [SESSION, text.encode("utf-8-sig"), text.encode("utf-16"), json.dumps(LOGS["claude-code"]).encode()]
    forms += [gzip.compress(SESSION), zstandard.compress(SESSION[:99]) + zstandard.compress(SESSION[99:])]
    forms += [zipped({"a/b.jsonl.gz": gzip.compress(SESSION), "LICENSE": "MIT", "__MACOSX/._b.json": "x"})]

    found = [outcome.imported for data in forms for outcome in outcomes(admin, data)]
    assert [one.created for one in found] == [True] + [False] * 6
    assert (len({one.run.uid for one in found}), Run.objects.count()) == (1, 2)


def test_each_member_of_an_archive_stands_alone(admin):
    members = {"../a.json": json.dumps(chat()), "b.json": "{", "c.zip": zipped({}) + b"x", "d.zip": zipped({"e": "1"})}
    good, *bad = outcomes(admin, zipped(members))

    assert (good.name, good.imported.run.steps) == ("in/../a.json", 2)
    assert [outcome.refusal.split(":")[0] for outcome in bad] == ["in/b.json", "in/c.zip", "in/d.zip"]
    assert "an archive inside another" in bad[-1].refusal


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: zstandard.compress(bytes(10_000_000)) * 500, "unpacks to more than"),
        (lambda: gzip.compress(bytes(10_000_000)) * 4, "unpacks to more than"),
        (lambda: zipped({"a.json": bytes(40_000_000)}), "unpacks to more than"),
        (lambda: zipped({f"{number}.json": "" for number in range(MAX_MEMBERS + 1)}), "more than 10,000 members"),
        (lambda: zstandard.compress(SESSION)[:-5], "damaged or cut off"),
        (lambda: zipped({"a.json": SESSION})[:-30], "damaged or cut off"),
        (lambda: zipped({"notes.txt": ""}), "holds no file that ends in .json"),
    ],
)
def test_bombs_and_damaged_archives_are_refused_in_little_memory(admin, make, expected):
    data = make()
    tracemalloc.start()
    try:
        (outcome,) = outcomes(admin, data)
        assert tracemalloc.get_traced_memory()[1] < 60_000_000
    finally:
        tracemalloc.stop()
    assert expected in outcome.refusal


@pytest.mark.parametrize("commits", [1, 2, 3, 4, 6, 7])
@pytest.mark.parametrize("overtaken", [False, True], ids=["cut short", "overtaken"])
def test_an_import_in_many_commits_is_no_run_until_it_is_whole(admin, monkeypatch, commits, overtaken):
    monkeypatch.setattr("runs.ingest.storing.BATCH_PARTS", 1)
    monkeypatch.setattr("runs.ingest.storing.PIECE_BYTES", 500)

    def interfere(done, total):
        if done == commits:
            with pytest.raises(Conflict, match="import the same file again"):
                find_run(admin, Run.objects.get(origin=None, status="importing").uid)
            if not overtaken:
                raise KeyboardInterrupt
            outcomes(admin, SESSION)

    if not overtaken:
        with pytest.raises(KeyboardInterrupt):
            outcomes(admin, SESSION, interfere)
    run = outcomes(admin, SESSION, interfere if overtaken else None)[0].imported.run

    assert (run.status, run.steps, run.input_tokens, Run.objects.count(), verify_run(run)) == (
        "imported",
        2,
        300,
        2,
        None,
    )
    events = list(events_between(run))
    assert [event.payload.tool for event in events if event.kind == "tool_result"] == ["ls"]
    pieces = [open_evidence(admin, event.evidence).read() for event in events if event.kind == "source_file"]
    assert b"".join(pieces) == SESSION
    assert {piece[-1:] for piece in pieces[:-1]} == {b"\n"}
    assert (prompt(run, 2), len(json.loads(b"".join(export_messages(admin, run.uid))))) == ([SUMMARY], 4)


def test_an_import_that_was_cut_short_can_be_erased(admin, monkeypatch):
    monkeypatch.setattr("runs.ingest.storing.BATCH_PARTS", 2)
    with pytest.raises(ZeroDivisionError):
        outcomes(admin, json.dumps(chat()).encode(), lambda done, total: 1 / 0)
    run = Run.objects.get(status="importing")
    erase_run(admin, run.uid, "Half a file.")
    assert {piece.erased for piece in Evidence.objects.all()} == {True}
