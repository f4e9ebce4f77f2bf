import json
import os
import sys
import threading
from pathlib import Path

import pytest

from access.actors import Actor
from access.models import Role, Workspace
from agentops.demo.standin import Call
from evidence.models import Blob, Evidence
from runs import actions, curating
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.foreground import drive_until_stopped
from runs.models import Run
from runs.tools import meaning
from runs.tools.recall import recall
from tests.support.agents import call, script, write_agent

MODEL = "Xenova/all-MiniLM-L6-v2"
THROTTLED = "The payment gateway rejects more than ten requests a second."
PARAPHRASE = "billing API rate limit"
OTHERS = ["Lunch is served at noon on Fridays.", "Logos must be exported as SVG.", "Anna reviews all translations."]


@pytest.fixture(autouse=True)
def no_model_loaded(monkeypatch):
    monkeypatch.setattr(meaning, "_models", {})


@pytest.fixture(scope="module")
def model_folder():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    hub = pytest.importorskip("huggingface_hub", reason="the recall extra is not installed")
    try:
        hub.hf_hub_download(MODEL, "onnx/model.onnx")
        return Path(hub.hf_hub_download(MODEL, "tokenizer.json")).parent
    except Exception as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")


def notes(*texts, kind="constraint"):
    return [call("note", kind=kind, text=text) for text in texts]


def with_model(model):
    return f"[context]\nrecall_model = {json.dumps(str(model))}" if model else ""


def texts_of(lines):
    return [line.partition(": ")[2] for line in lines]


def searched(lab, *queries, model=None):
    """What a new run is shown for each query."""
    searches = [Call("search", json.dumps({"query": query, "earlier_runs": True})) for query in queries]
    assert lab.run(*searches, tables=with_model(model)).status == "completed"
    return [texts_of(page.splitlines()[1:]) for page in lab.shown_results()]


def recalled(run, query, model=None):
    return texts_of(note.line for note in recall(run, query, model))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == meaning.__name__]


def test_a_note_comes_back_on_one_line_with_its_origin_and_is_no_rule(lab):
    first = lab.start(notes("Exports time out\nafter 30 seconds.", kind="why_not"), call("look", what="a"))
    lab.brain, brain = (lambda request: promote() or brain(request)), lab.brain

    def promote():
        for note in lab.events(first, "note"):
            curating.promote_note(lab.actor, first.uid, note.seq)

    drive_until_stopped(first)
    second = lab.run(call("search", query="exporting", earlier_runs=True))

    (note,) = lab.events(first, "note")
    (page,) = lab.shown_results()
    assert page.splitlines()[1:] == [f"{first.uid} {first.created_at:%F} why_not: Exports time out after 30 seconds."]
    assert (len(lab.state(first).rules), len(lab.state(second).rules)) == (2, 1)
    assert Evidence.objects.get(ref=lab.events(second, "tool_result")[0].evidence).sources == note.evidence


def test_only_the_same_agents_earlier_runs_in_the_workspace_are_searched(lab):
    def run_as(actor, agent, text):
        lab.brain = script(notes(text))
        deploy(actor, read_folder(write_agent(lab.world / agent)))
        run = drive_until_stopped(actions.start_run(actor, agent, "Work.", {"world": str(lab.world)}))
        assert lab.events(run, "note")
        return run

    stranger = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    run_as(lab.actor, "clerk", "ledger, earlier")
    run_as(lab.actor, "auditor", "ledger, another agent")
    run_as(stranger, "clerk", "ledger, another workspace")
    run = run_as(lab.actor, "clerk", "ledger, this run")
    run_as(lab.actor, "clerk", "ledger, later")

    assert recalled(run, "ledger") == ["ledger, earlier"]


def test_a_real_model_does_not_recall_what_the_stand_in_noted(lab):
    lab.run(notes("ledger, scripted"))
    Run.objects.filter(pk__in=[lab.run(notes("ledger, learned")).pk, (run := lab.run()).pk]).update(stand_in=False)

    assert recalled(lab.fresh(run), "ledger") == ["ledger, learned"]


def test_any_word_matches_and_the_best_match_is_first(lab):
    both, one = "Refunds need the manager's approval.", "Refunding takes a week."
    lab.run(notes(both, one, "The printer is out of order.", *OTHERS))

    assert searched(lab, "approving the refund", "zebra") == [[both, one], []]


def test_identifiers_accents_and_chinese_are_found(lab):
    exact, near, path = "INV-2026-17 is disputed.", "INV-2026-18 is paid.", "Leave max_retries in src/db.py alone."
    chinese, scattered, accented = "供应商的发票必须用PDF上传。", "发现车票丢了。", "Müller's café closes early."
    lab.run(notes(exact, near, path, chinese, scattered, accented, *OTHERS))

    found = searched(lab, "INV-2026-17", "max_retries", "db.py", "发票", "怎么上传发票？", "丢", "pdf", "muller")

    assert found == [[exact, near], [path], [path], [chinese], [chinese], [scattered], [chinese], [accented]]


def test_query_syntax_is_only_text(lab):
    lab.run(notes("The ledger is locked.", "Pay nobody twice."))
    odd = ['"ledger', "ledger NOT locked", "text:ledger", "NEAR(ledger", "-ledger^", "ledger\0\ud83d", "ledger " * 999]

    assert searched(lab, *odd) == [["The ledger is locked."]] * len(odd)
    assert searched(lab, "", '"*"', "led*", "OR") == [[]] * 4


def test_a_repeated_note_comes_once_from_its_newest_run(lab):
    lab.run(notes("The ledger is locked."))
    newest = lab.run(notes("The ledger  is locked."))

    assert [note.line.split()[0] for note in recall(lab.run(), "ledger", None)] == [newest.uid]


def test_erased_and_damaged_notes_are_skipped(lab):
    erased, damaged, _ = lab.events(lab.run(notes("ledger one", "ledger two", "ledger three")), "note")
    Evidence.objects.filter(ref=erased.evidence).update(blob=None, salt=None)
    Blob.objects.filter(pk=Evidence.objects.get(ref=damaged.evidence).blob_id).update(frames=b"rot")

    assert searched(lab, "ledger") == [["ledger three"]]


def test_the_newest_notes_are_read_in_two_queries(lab, monkeypatch, django_assert_num_queries):
    for first in range(0, 30, 10):
        lab.run(notes(*(f"ledger {number}" for number in range(first, first + 10))))
    run = lab.run()

    with django_assert_num_queries(2):
        assert recalled(run, "ledger") == [f"ledger {number}" for number in range(29, 9, -1)]
    assert recalled(run, "3") == ["ledger 3"]
    monkeypatch.setattr("runs.tools.recall.MOST_NOTES", 25)
    assert recalled(run, "3 5") == ["ledger 5"]


def test_a_paraphrase_is_found_only_with_the_model(lab, model_folder, caplog):
    lab.run(notes(THROTTLED, "Ticket ZX-9041 is about lunch.", *OTHERS))

    assert searched(lab, PARAPHRASE) == [[]]
    for model in (MODEL, model_folder):
        assert searched(lab, PARAPHRASE, "volcano geology", model=model) == [[THROTTLED], []]
    (fused,) = searched(lab, f"{PARAPHRASE} 9041", model=MODEL)
    assert set(fused) == {THROTTLED, "Ticket ZX-9041 is about lunch."}
    assert not warnings(caplog)


def test_a_note_is_embedded_once_while_there_is_room(lab, model_folder, monkeypatch):
    lab.run(notes(THROTTLED, *OTHERS))
    run, embedded, embed = lab.run(), [], meaning._Embedder._embed
    monkeypatch.setattr(meaning._Embedder, "_embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))

    def notes_embedded():
        embedded.clear()
        assert recalled(run, PARAPHRASE, str(model_folder)) == [THROTTLED]
        return len(embedded) - 1

    assert [notes_embedded(), notes_embedded()] == [4, 0]
    monkeypatch.setattr(meaning, "MOST_VECTORS", 3)
    assert [notes_embedded(), notes_embedded()] == [0, 1]


def test_a_model_that_cannot_be_loaded_is_reported_once(lab, tmp_path, caplog):
    pytest.importorskip("tokenizers", reason="the recall extra is not installed")
    lab.run(notes(THROTTLED))

    assert searched(lab, "gateway", "payments", model=tmp_path) == [[THROTTLED]] * 2
    (warning,) = warnings(caplog)
    assert "could not be loaded" in warning


def test_a_model_that_never_arrives_does_not_hold_the_run(lab, tmp_path, monkeypatch, caplog):
    over = threading.Event()
    monkeypatch.setattr(meaning, "has_recall_extra", lambda: True)
    monkeypatch.setattr(meaning, "_Embedder", lambda name: over.wait() and None)
    monkeypatch.setattr(meaning, "LOAD_SECONDS", 0.1)
    lab.run(notes(THROTTLED))

    try:
        assert searched(lab, "gateway", "payments", model=tmp_path) == [[THROTTLED]] * 2
    finally:
        over.set()
    (warning,) = warnings(caplog)
    assert "still loading" in warning


def test_without_the_extra_words_answer_and_the_author_is_cautioned(lab, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    lab.run(notes(THROTTLED))
    assert not any("recall" in caution for caution in cautions(Workspace(), read_folder(lab.folder)))

    assert searched(lab, "gateway", PARAPHRASE, model=MODEL) == [[THROTTLED], []]
    (warning,) = warnings(caplog)
    assert '"recall" extra' in warning
    assert any('"recall" extra' in caution for caution in cautions(Workspace(), read_folder(lab.folder)))
