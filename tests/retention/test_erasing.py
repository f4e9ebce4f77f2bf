"""A person's erasures, and what runs and pages make of the gaps."""

import random
import threading

import pytest
from django.core.files.storage import default_storage
from django.db import connections

from access import audit
from access.errors import Conflict
from access.models import Role
from compaction.messages import MASK
from evidence import writing
from evidence.erasing import delete_released
from evidence.models import Blob, Erasure, Evidence
from evidence.scanning import scan
from evidence.search import indexing
from evidence.storage import blob_name
from runs import curating
from runs.agents.versions import find_version, unpack
from runs.models import DraftComment, Run
from runs.operating import drill, forking, holds
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run, verify_version
from runs.retention import legal_holds, receipts, text_erasure
from runs.retention.requests import erase_evidence, erase_run
from runs.retention.text_erasure import erase_text, find_copies
from runs.review import approvals, deliverables
from runs.schedules import managing
from runs.schedules.plans import Plan
from runs.searching import search
from tests.support.agents import REFUND, budget, call, filler
from tests.support.crawling import crawl, pages_of
from tests.support.erasing import erase
from tests.support.reporting import FIRST, Desk
from tests.web.site import Page, chat, client_for, stored_evidence

MARKER = "Quillfeather"
FOUND = call("raw", hex=f"customer {MARKER} owes 91".encode().hex())


def in_store(text=MARKER):
    return sum(text.lower().encode() in blob.content.lower() for blob in scan(Blob.objects.all()))


def flaws():
    return [flaw for run in Run.objects.select_related("workspace") if (flaw := verify_run(run))]


def test_each_copy_goes_and_all_else_stays_where_it_was(lab, admin):
    run = lab.run(FOUND, call("write", path=MARKER.upper()), goal=f"Find {MARKER}.", top=f'description = "{MARKER}"')
    holds.place(admin, f"{MARKER} rang", tool="pay")
    managing.create(admin, "daily", Plan("clerk", "@daily", f"Ring {MARKER}", inputs={"world": MARKER}))
    DraftComment.objects.create(run=run, by="cli", version=1, start=0, end=0, text=MARKER)
    indexing.catch_up()
    before, head = find_copies(admin, f" {MARKER.lower()} "), lab.fresh(run).head_seq
    assert (lab.fresh(run).head_seq, bool(in_store()), Erasure.objects.count()) == (head, True, 0)

    erasure = erase_text(admin, MARKER, f"{MARKER} asked")
    receipt, result = receipts.receipt_of(erasure), lab.events(run, "tool_result")[0].evidence
    assert (receipt.texts, receipt.elsewhere) == (before.texts, before.elsewhere)
    assert receipt.texts == {run.uid: 5, "": 2}
    assert set(receipt.elsewhere) == {"schedules", "unsent comments", "reasons for holds", "entries of the audit log"}
    assert ("paraphrase" in next(receipt.limits), receipt.exceptions) == (True, [])
    assert (in_store(), find_copies(admin, MARKER).found_any, flaws()) == (0, False, [])
    assert lab.text(result) == f"customer {MASK * 4} owes 91"
    assert (search(admin, MARKER).hits, len(search(admin, "owes").hits)) == ([], 1)
    assert request_at_step(run, 2).exact is False
    version = find_version(admin.workspace, "clerk")
    assert verify_version(admin.workspace, version) is None
    assert MARKER not in (unpack(admin.workspace, version) / "agent.toml").read_text()
    assert MARKER not in str([(entry.subject, entry.reason) for entry in audit.entries(admin)]) + erasure.reason

    erase_text(admin, "customer", "Again.")
    assert (in_store(), in_store("customer "), flaws()) == (0, 0, [])


def test_a_run_under_way_stops_sending_the_text_from_its_next_request(lab, admin):
    def erase_meanwhile(request):
        assert receipts.receipt_of(erase_text(admin, MARKER, "Asked.")).working
        return call("look", what="a")

    run = lab.run(FOUND, erase_meanwhile)
    assert [MARKER.encode() in body for body in lab.step_requests()] == [False, True, False]
    assert [event.payload.cause for event in lab.events(run, "epoch")] == ["start", "erasure"]
    assert (run.status, run.compactions, request_at_step(run, 3).exact, flaws()) == ("completed", 0, True, [])


def test_no_effect_runs_or_is_undone_with_arguments_that_erasure_has_changed(lab, admin):
    tools = {"pay": 'approval = { when = "amount > 50" }\nundo = "refund"'}
    run = lab.run(
        call("pay", invoice=MARKER), call("pay", invoice=f"{MARKER} 2", amount=99), tools=tools, tables=REFUND
    )
    erase_text(admin, MARKER, "Asked.")
    approvals.approve(admin, run.uid, lab.events(run, "approval_requested")[0].seq)
    run = lab.go_on(run)
    assert (run.status, lab.marks("pay")) == ("completed", [MARKER])
    assert "stands for text that was taken out" in lab.shown_results()[-1]
    page = Page(client_for(admin, "olive").get(f"/runs/{run.uid}/rollback/?step=0"))
    assert not [box for box in page.all("input") if "undo" in box.get("name", "")]


def test_a_run_goes_on_without_an_erased_reply_and_halts_without_its_goal(lab, admin):
    run = lab.run(*filler(3), tables="[limits]\nsteps = 2")
    erase_evidence(admin, lab.events(run, "model_reply")[0].evidence, "Asked.")
    run = lab.resume(run, steps=9)
    assert (run.status, len(lab.shown_results()), drill.drill(admin, run.uid).checkpoints > 0) == ("completed", 2, True)

    erase_evidence(admin, run.title_ref, "Asked.")
    run = lab.go_on(curating.say(admin, run.uid, "One more."))
    assert (run.status, run.cause, run.title_ref in lab.why(run), flaws()) == ("halted", "erased", True, [])


def test_a_legal_hold_wins_over_every_request_and_the_receipt_says_so(lab, admin):
    held, free = (lab.run(FOUND, top=f'description = "{MARKER}"') for _ in range(2))
    hold = legal_holds.place(admin, "Matter 7", run_id=forking.fork(admin, held.uid, step=1).uid)
    receipt = receipts.receipt_of(erase_text(admin, MARKER, "Asked."))
    assert (receipt.texts, receipt.held) == ({free.uid: 1}, {hold.uid: 3})
    assert MARKER in lab.text(lab.events(held, "tool_result")[0].evidence)
    for erase_it, what in ((erase_run, held.uid), (erase_evidence, held.title_ref)):
        with pytest.raises(Conflict, match=hold.uid):
            erase_it(admin, what, "Asked.")
    everything = legal_holds.place(admin, "Matter 8")
    with pytest.raises(Conflict, match="whole workspace"):
        erase_text(admin, MARKER, "Asked.")

    for one in (hold, everything):
        legal_holds.release(admin, one.uid, "Settled.")
    erase_text(admin, MARKER, "Asked.")
    assert (in_store(), flaws()) == (0, [])


def test_the_receipt_names_where_a_text_is_beyond_reach(admin):
    chat(admin, tool="quillfeather_lookup")
    (left,) = receipts.receipt_of(erase_text(admin, MARKER, "Asked.")).left
    assert left.startswith("It stays in 2 events as part of a name")


@pytest.mark.parametrize("how", ["whole", "structure"])
def test_every_page_copes_with_what_is_erased(lab, admin, how):
    desk = Desk(lab)
    run = desk.start(
        desk.nrr(), desk.tickets(), *filler(12, 25), FIRST, tables='[deliverable]\ntitle = "R"\n' + budget(6000)
    )
    deliverables.accept(admin, run.uid, 1)
    run = lab.go_on(run)
    assert (run.status, bool(run.compactions)) == ("completed", True)
    if how == "whole":
        erasure = erase_run(admin, run.uid, "Asked.")
        assert not Evidence.objects.filter(run_key=run.pk).exclude(blob=None)
    else:
        for word in ("assistant", "claim", "4100000", "month", "version"):
            erasure = erase_text(admin, word, "Asked.")
    pages = crawl(
        client_for(admin, "ada", Role.ADMIN), *pages_of(run, lab.events(lab.fresh(run))), "/admin/erasures/", each=1
    )
    assert pages[f"/runs/{run.uid}/"].status_code == 200
    assert (f"/admin/erasures/{erasure.uid}/" in pages, flaws()) == (True, [])


@pytest.mark.parametrize(("number", "left"), [("4100000", ["end", "nrr"]), ("3936", ["start", "nrr"])])
def test_an_erased_number_costs_an_accepted_report_one_figure(lab, admin, number, left):
    desk = Desk(lab)
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    deliverables.accept(admin, run.uid, 1)
    assert "has an accepted deliverable" in find_copies(admin, number).exceptions[-1]
    erase_text(admin, number, "Asked.")
    text = desk.book.findings[0].text
    assert (text.claim[:8], [figure.name for figure in text.figures]) == ("NRR fell", left)
    ada = client_for(admin, "ada", Role.ADMIN)
    for page in ("review/", "report/", "report/download/"):
        response = ada.get(f"/runs/{run.uid}/{page}")
        assert (response.status_code, b"NRR" in b"".join(response)) == (200, True), page


def test_the_page_finds_then_erases_and_the_tombstone_says_when_and_by_whom(admin):
    run, ada = chat(admin, result=f"to {MARKER}"), client_for(admin, "ada", Role.ADMIN)
    found = Page(ada.post("/admin/erasures/", {"verb": "find", "form": "text", "text": MARKER}))
    assert ("Found in 2 texts" in found.text, in_store()) == (True, 2)
    receipt = Page(
        ada.post("/admin/erasures/", {"verb": "erase-text", "text": MARKER, "reason": "No. 12"}, follow=True)
    )
    assert ("By ada Reason No. 12" in receipt.text, "paraphrase" in receipt.text, MARKER in receipt.html) == (
        True,
        True,
        False,
    )
    ref = Evidence.objects.filter(run_key=run.pk).exclude(erasure=None).first().ref
    assert "Part of it was erased on 20" in Page(ada.get(f"/evidence/{ref}/")).text
    ada.post("/admin/erasures/", {"verb": "erase-whole", "what": ref, "reason": "All.", "sure": "on"})
    assert "UTC, by ada." in Page(client_for(admin, "rita", Role.REVIEWER).get(f"/evidence/{ref}/")).text


def large(seed=1):
    return MARKER.encode() + random.Random(seed).randbytes(200_000)


def test_a_file_that_a_crash_left_behind_goes_and_a_writer_that_counted_on_it_files_it_again(admin):
    journal = Journal.reopened(chat(admin))
    draft = journal.prepare(large())
    erase_text(admin, "something else", "Asked.")
    assert not default_storage.exists(blob_name(admin.workspace.pk, draft.blob_digest))
    with journal.commit():
        journal.append(e.Annotated(1, "cli", len(draft.content)), draft)
    assert (in_store(), flaws()) == (1, [])


def test_two_erasures_at_once_do_not_bring_back_each_others_text(admin, monkeypatch):
    stored_evidence(admin, f"{MARKER} and Inkwell")
    prepare, once = writing.prepare, iter([True])

    def overtaken(*arguments):
        if next(once, False):
            erase_text(admin, "Inkwell", "Asked.")
        return prepare(*arguments)

    monkeypatch.setattr(text_erasure.writing, "prepare", overtaken)
    erase_text(admin, MARKER, "Asked.")
    assert (in_store(), in_store("Inkwell"), flaws()) == (0, 0, [])


def test_a_blob_is_never_deleted_from_under_a_writer_that_shares_it(admin):
    contents, done = (b"small", large()), threading.Event()

    def collect():
        while not done.is_set():
            delete_released()
        connections.close_all()

    collector = threading.Thread(target=collect)
    collector.start()
    try:
        for turn in range(12):
            ref = stored_evidence(admin, contents[turn % 2])
            assert flaws() == []
            erase(ref)
    finally:
        done.set()
        collector.join()
