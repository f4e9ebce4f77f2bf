from decimal import Decimal

import pytest

from access.errors import BadInput, Conflict, Denied
from access.transactions import write_transaction
from runs.agents import metrics
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine import crashpoints
from runs.models import Reliance, Ruling
from runs.operating import rollback
from runs.operating.forking import fork
from runs.record import projections
from runs.record.verify import verify_run
from runs.review import findings
from runs.review.checkpoint_export import export_checkpoint
from runs.review.inbox import described, open_items
from runs.review.rulings import objections
from tests.support.agents import budget, call, filler
from tests.support.reporting import FIRST, ROWS, write

PARAPHRASE = "Exchange rates pulled retention down."


def test_a_figure_is_the_range_of_its_number_and_a_computed_one_is_recomputed(desk, lab):
    run = desk.start(desk.nrr(), tables="")

    (finding,) = desk.book.findings
    start, _, nrr = finding.text.figures
    assert ROWS.encode()[start.source.start : start.source.end] == b"4100000"
    assert (start.shown, nrr.value, nrr.shown, nrr.inputs) == ("$4,100,000", Decimal(96), "96%", ("end", "start"))
    assert (finding.text.period, finding.made.definitions) == ("2026-07", {"nrr": 1})
    assert "- nrr, version 1: End over start." in lab.last_prompt()[0]["content"]
    (item,) = described(desk.finance, list(open_items(desk.finance)))
    assert (run.cause, item.preview, item.mine) == ("open_items", finding.claim, True)

    with pytest.raises(Denied, match="group:finance"):
        findings.decide(desk.reviewer, run.uid, "F1", "accept")
    for _ in range(2):
        findings.decide(desk.finance, run.uid, "F1", "accept")
    # An acceptance needs no further request.
    assert (desk.then().status, desk.run.steps, len(lab.events(run, "finding_accepted"))) == ("completed", 3, 1)


def test_what_is_not_in_the_original_is_refused_with_a_hint(desk, lab):
    def trying(make):
        return lambda request: desk.nrr(**make())(request)

    def citing(ref=None, **citation):
        return trying(lambda: {"figures": [], "citations": [{"ref": ref() if ref else desk.rows, **citation}]})

    cases = {
        "The nearest line is: 2026-07,Müller GmbH,-96000": citing(quote="Müller GmbH,-69000"),
        "does not hold that quote": citing(quote="100000"),
        "more than once": citing(quote="2026-07"),
        "is not JSON": citing(path="rows[0]"),
        "is not a source": citing(lambda: lab.events(desk.run, "model_reply")[0].evidence, quote="Step"),
        "no such reference": citing(lambda: "ev_aaaaaaaaaaaa", quote="x"),
        "the numbers there are: -96000": trying(lambda: {"figures": [desk.figure("cut", 96000, "GmbH,-96000")]}),
        "gives 4120, not 4000": trying(
            lambda: {"figures": [desk.figure("n", 412, "tickets,412"), {"name": "m", "value": 4000, "formula": "n*10"}]}
        ),
        "needs a claim, and a citation": trying(lambda: {"figures": []}),
    }
    desk.start(*(step for case in cases.values() for step in (case, call("look", what=str(id(case))))), tables="")

    for words, shown in zip(cases, lab.shown_results()[1::2], strict=True):
        assert words in shown
    assert desk.book.findings == []


def test_a_rejection_outlasts_compactions_and_a_paraphrase_must_say_how_it_differs(desk, lab):
    run = desk.start(desk.nrr(), tables=budget(6000))
    with pytest.raises(BadInput, match="reason"):
        findings.decide(desk.finance, run.uid, "F1", "reject")
    findings.decide(desk.finance, run.uid, "F1", "reject", "We hedge all of it", source="CRM contract changes")

    same = desk.nrr("nrr fell to 96%, because of currency movement", differs="It is true")
    run = desk.then(*filler(20), same, desk.nrr(PARAPHRASE), desk.nrr(PARAPHRASE, differs="Only the euro"))

    assert run.compactions > 1
    assert 'a person rejected F1 (nrr) "NRR fell to 96% because of currency movement."' in lab.last_words()
    very, asked, _ = (lab.text(event.evidence) for event in lab.events(run, "tool_result")[-3:])
    assert very == "A person rejected that very claim: We hedge all of it"
    assert "currency movement. Reason: We hedge all of it Better source: CRM contract changes" in asked
    second = desk.book.findings[1]
    (objection,) = objections(run, second.made.answers)
    assert (second.text.differs, objection.verdict.reason) == ("Only the euro", "We hedge all of it")

    exported = export_checkpoint(lab.actor, run.uid)
    (rejected,) = exported["rejected_findings"]
    assert (exported["task_id"], exported["objective"], exported["accepted_findings"]) == (run.uid, "Review it.", [])
    assert (rejected["rejected_by"], rejected["evidence_refs"]) == ("fiona", [desk.rows])
    assert rejected["decided_at"] == lab.events(run, "finding_rejected")[0].at


@pytest.mark.parametrize("scope", ["metric", "report"])
def test_a_rejection_reaches_later_periods_and_with_the_reports_scope_other_metrics_of_its_own(desk, lab, scope):
    run = desk.start(desk.nrr(), tables="")
    findings.decide(desk.finance, run.uid, "F1", "reject", "Not currency", scope=scope)
    desk.then(desk.tickets())
    assert len(desk.book.findings) == (2 if scope == "metric" else 1)

    desk.start(desk.nrr(PARAPHRASE), desk.tickets(), month="2026-08", tables="")
    assert "- 2026-07: NRR fell" in lab.shown_results()[1]
    assert [finding.made.metric for finding in desk.book.findings] == ["tickets"]


def test_a_correction_stands_in_the_persons_words_and_its_source_can_be_read(desk, lab):
    elsewhere = lab.events(lab.run(call("look", what="contracts")), "tool_result")[0].evidence
    run = desk.start(desk.nrr(), call("read_evidence", ref=elsewhere), tables="")
    assert "no such reference" in lab.shown_results()[-1]

    link = f"http://localhost/evidence/{elsewhere}/?range=0-9"
    findings.decide(desk.finance, run.uid, "F1", "correct", "Wrong cause", correction="Two downgrades.", source=link)
    run = desk.then(call("read_evidence", ref=elsewhere), desk.nrr("Other.", differs="Another cause", replaces="F1"))

    assert (run.status, desk.statuses, desk.book.findings[0].claim) == ("completed", ["corrected"], "Two downgrades.")
    assert desk.book.findings[0].objection.source.end == 9
    assert "contracts row 0" in lab.shown_results()[-2]
    assert "only a person can take that back" in lab.shown_results()[-1]


def test_a_corrected_definition_puts_out_of_date_only_what_rests_on_it(desk, lab):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    findings.decide(desk.finance, run.uid, "F1", "accept")
    with pytest.raises(Denied):
        findings.correct_definition(desk.reviewer, "clerk", "nrr", "Other.", "Why not")

    for _ in range(2):
        findings.correct_definition(desk.finance, "clerk", "nrr", "End over start, without trials.", "Trials", base=1)
    with pytest.raises(Conflict, match="version 2"):
        findings.correct_definition(desk.finance, "clerk", "nrr", "Mine.", "Mine", base=1)
    assert desk.statuses == ["outdated", "proposed"]
    run = desk.then(write(1, Support="No change [F2]."), desk.nrr(replaces="F1"), write(1, Revenue="It was 96% [F3]."))

    assert "redo them and nothing else: findings F1; sections Revenue." in lab.last_words()
    assert "F1 is outdated, so it cannot be cited. Change Revenue." in lab.last_words()
    assert "nrr, version 2: End over start, without trials.\n" in lab.last_prompt()[0]["content"]
    assert (desk.statuses, "up 7% [F2]" in desk.book.current.text) == (["replaced", "proposed", "proposed"], True)

    # The correction outlasts a deploy, until the folder's own text changes.
    manifest = lab.folder / "agent.toml"
    for old, new, version in (("Tickets opened", "Tickets closed", 2), ("End over start", "Anew", 3)):
        manifest.write_text(manifest.read_text().replace(old, new))
        deploy(lab.actor, read_folder(lab.folder))
        assert metrics.current(lab.actor.workspace, "clerk")["nrr"].version == version


def test_a_finding_whose_definition_changed_while_it_was_checked_waits_for_nobody(desk, lab, monkeypatch):
    def correct_it(point):
        if point == "tools_returned" and len(lab.events(desk.run, "tool_call")) == 2:
            findings.correct_definition(lab.actor, "clerk", "nrr", "Anew.", "Changed")

    monkeypatch.setattr(crashpoints, "watchers", [correct_it])

    assert (desk.start(desk.nrr(), tables="").status, desk.statuses) == ("completed", ["outdated"])


def test_a_rollback_rewinds_findings_and_the_deliverable_and_a_fork_inherits_them(desk, lab):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    findings.decide(desk.finance, run.uid, "F1", "reject", "Not currency")
    desk.run = fork(lab.actor, run.uid, step=3)
    assert (desk.statuses, desk.book.versions, open_items(lab.actor, desk.run).count()) == (["proposed"] * 2, [], 2)
    desk.run = run
    desk.then()
    assert (desk.run.cause, lab.last_words().count("[Not finished] The deliverable has")) == ("no_result", 2)

    rollback.roll_back(lab.actor, run.uid, step=2)
    assert (desk.statuses, desk.book.versions, lab.state(run).items) == (["rejected"], [], ())
    before = [list(table.objects.order_by("run", "seq").values()) for table in (Ruling, Reliance)]
    with write_transaction():
        projections.rebuild(lab.fresh(run))
    assert [list(table.objects.order_by("run", "seq").values()) for table in (Ruling, Reliance)] == before

    rollback.roll_back(lab.actor, run.uid, step=2, drop=[Ruling.objects.get().seq])
    assert (desk.statuses, [item.kind for item in lab.state(run).items]) == (["proposed"], ["finding"])
    assert (Ruling.objects.exists(), verify_run(lab.fresh(run))) == (False, None)


def test_a_number_that_the_tool_only_repeats_is_no_source(desk, lab):
    def cite(request):
        ref = lab.events(desk.run, "tool_result")[-1].evidence
        return desk.nrr(figures=[{"name": "cost", "value": 987654, "ref": ref, "quote": "cost 987654"}])(request)

    desk.start(call("look", what="cost 987654"), cite, tables="")

    assert "you gave 987654 to that tool yourself" in lab.shown_results()[-1]


def test_a_rejected_claim_does_not_return_under_another_metric_or_with_an_empty_difference(desk, lab):
    run = desk.start(desk.nrr(), tables="")
    findings.decide(desk.finance, run.uid, "F1", "reject", "Not currency", seen=0)
    with pytest.raises(Conflict, match="since you looked"):
        findings.decide(lab.actor, run.uid, "F1", "accept", seen=0)

    desk.then(desk.nrr(metric="tickets"), desk.nrr(PARAPHRASE, differs="."))

    assert desk.statuses == ["rejected"]
