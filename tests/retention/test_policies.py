"""Retention: what goes, what stays and why."""

import pytest

from access.models import Role
from evidence.models import Blob, Erasure, Evidence
from runs import clock, curating
from runs.finding import DAY_MS
from runs.models import Run
from runs.operating import forking
from runs.record.verify import verify_run
from runs.retention import judging, legal_holds, policies, previewing, storage, sweeping
from runs.retention.models import RetentionPolicy, RetentionSweep
from runs.review import deliverables
from runs.safeguards import changing
from tests.support.agents import call
from tests.support.reporting import FIRST, Desk
from tests.web.site import Page, chat, client_for

LOOK = call("look", what="a")


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock of the record on by some days."""
    real, ahead = clock.time.time_ns, []

    class Time:
        @staticmethod
        def time_ns():
            return real() + int(sum(ahead) * DAY_MS) * 10**6

    monkeypatch.setattr(clock, "time", Time)
    return ahead.append


def keep(actor, days, name="all", **scope):
    policies.save(actor, policies.draft(actor, name, days, **scope))


def erased(lab, run):
    gone = set(Evidence.objects.filter(blob=None).values_list("ref", flat=True))
    return {event.kind for event in lab.events(run) if event.evidence in gone}


def reasons(actor):
    found = previewing.preview(actor)
    return {why: tally.runs for why, tally in (found.going | found.staying).items()}


def test_old_evidence_goes_unless_it_is_cited_held_or_resumable_and_the_preview_says_why(lab, admin, wait):
    plain, held, halted = lab.run(LOOK), lab.run(LOOK), lab.run(LOOK, LOOK, tables="[limits]\nsteps = 1")
    legal_holds.place(admin, "Matter 7", run_id=held.uid)
    desk = Desk(lab)
    accepted = desk.start(desk.nrr(), desk.tickets(), LOOK, FIRST)
    deliverables.accept(admin, accepted.uid, 1)
    lab.go_on(accepted)
    wait(31)
    young = chat(admin)
    keep(admin, 30)

    assert reasons(admin) == {
        "all": [plain.uid, accepted.uid],
        "held": [held.uid],
        "resumable": [halted.uid],
        "cited": [accepted.uid],
        "young": [young.uid],
    }
    going = previewing.preview(admin).going["all"].texts
    assert (sweeping.apply_now(admin), sweeping.apply_now(admin)) == (going, 0)
    assert [bool(erased(lab, run)) for run in (plain, held, halted, young)] == [True, False, False, False]
    # The held run has the same result, in the same blob.
    assert lab.text(lab.events(held, "tool_result")[0].evidence).startswith("a row 0")
    reviewer = client_for(admin, "rita", Role.REVIEWER)
    assert "4100000" in b"".join(reviewer.get(f"/runs/{accepted.uid}/report/download/")).decode()
    assert "under the retention policy all" in Page(reviewer.get(f"/evidence/{plain.title_ref}/")).text

    changing.set_review_days(admin, 30)
    sweeping.apply_now(admin)
    assert {"deliverable", "tool_result"} <= erased(lab, accepted)
    assert not Blob.objects.exclude(pk__in=Evidence.objects.exclude(blob=None).values("blob"))
    assert [verify_run(run) for run in Run.objects.select_related("workspace")] == [None] * 5


def test_a_fork_holds_what_it_inherits_until_it_is_old_itself(lab, admin, wait):
    origin = lab.run(LOOK, call("look", what="b"))
    wait(20)
    fork = lab.go_on(forking.fork(admin, origin.uid, step=1))
    wait(20)
    keep(admin, 30, kind="results")
    assert (sweeping.apply_now(admin), reasons(admin)["forked"], erased(lab, fork)) == (1, [origin.uid], set())
    wait(20)
    sweeping.apply_now(admin)
    assert (erased(lab, fork), verify_run(lab.fresh(fork))) == ({"tool_result"}, None)
    assert lab.go_on(curating.say(admin, fork.uid, "Go on.")).status == "completed"
    assert lab.shown_results()[0].startswith("[erased: ev_")


def test_the_policy_that_names_the_most_governs_and_of_equals_the_longest():
    def policy(name, days, agent="", label=None, kind=""):
        return RetentionPolicy(name=name, days=days, agent=agent, label=label, kind=kind)

    all_of_them = [policy("wide", 90), policy("raw", 7, kind="results"), policy("hr", 30, label=2)]
    all_of_them += [policy("books", None, agent="books", kind="results")]
    cases = {
        ("x", 0, "model_reply"): "wide",
        ("x", 0, "tool_result"): "raw",
        ("x", 2, "tool_result"): "hr",
        ("books", 2, "tool_result"): "books",
        ("", 0, "source_file"): "raw",
        ("x", 0, "run_stopped"): "wide",
    }
    assert {case: policies.governing(all_of_them, *case).name for case in cases} == cases
    assert policies.governing(all_of_them[1:], "x", 0, "model_reply") is None


def test_the_job_waits_an_hour_then_works_in_batches_and_keeps_its_place(admin, wait, monkeypatch):
    monkeypatch.setattr(judging, "BATCH", 4)
    for number in range(3):
        chat(admin, result=str(number))
    total, left = Evidence.objects.count(), Evidence.objects.exclude(blob=None)
    keep(admin, 0)
    sweeping.tick(60)
    assert left.count() == total
    wait(0.05)
    counts = []
    while not RetentionSweep.objects.get().finished_ms:
        sweeping.tick(0)
        counts.append(left.count())
    assert (counts[:2], counts[-1], Erasure.objects.get().policy) == ([total - 4, total - 8], 0, "all")
    assert RetentionSweep.objects.get().due_ms > clock.now_ms() + DAY_MS / 2


def test_a_run_that_is_taken_up_again_just_before_its_batch_loses_nothing(lab, admin, monkeypatch):
    run, erase = lab.run(LOOK), sweeping._erase
    keep(admin, 0)

    def too_late(*arguments):
        curating.say(admin, run.uid, "One more thing.")
        return erase(*arguments)

    monkeypatch.setattr(sweeping, "_erase", too_late)
    assert (sweeping.apply_now(admin), erased(lab, run)) == (0, set())


def test_the_page_previews_a_policy_before_it_is_saved_and_storage_shows_what_went(admin):
    run, ada = chat(admin, result="x" * 50_000), client_for(admin, "ada", Role.ADMIN)
    form = {"form": "policy", "name": "raw", "days": "0", "kind": "results"}
    page = Page(ada.post("/admin/retention/", {"verb": "preview-draft", **form}))
    assert f"Would go now raw {run.uid} 2 texts" in page.text
    assert ("No policy covers it" in page.text, RetentionPolicy.objects.count()) == (True, 0)
    before = storage.run_storage(admin, run.uid)[1]
    assert before.recorded > 100_000 > 2000 > before.stored

    for verb in ("save", "apply"):
        ada.post("/admin/retention/", {"verb": verb, **form})
    sweeping.tick(60)
    after = storage.storage(admin)
    assert (after.whole.erased, after.whole.texts, after.whole.recorded < 1000) == (2, before.texts - 2, True)
    assert Page(ada.get("/admin/storage/", {"run": run.uid})).table()[0][-1] == "2"
    assert run.uid in Page(ada.get(f"/admin/erasures/{Erasure.objects.get().uid}/")).text
