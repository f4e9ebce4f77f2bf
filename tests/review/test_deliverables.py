import pytest

from access.errors import BadInput, Conflict, Denied
from access.models import Role
from runs.operating import rollback
from runs.operating.briefing import briefing
from runs.operating.forking import fork
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from runs.review import deliverables, findings
from runs.review.frozen import read_frozen
from tests.support.agents import budget, call, filler
from tests.support.deepseek import validate
from tests.support.reporting import FIRST, REPORT, write
from tests.web.site import client_for


def test_a_run_that_needs_an_accepted_deliverable_is_sent_back_and_then_halts(desk):
    run = desk.start()

    assert (run.status, run.cause, run.steps) == ("halted", "no_result", 4)


def test_comments_go_as_one_review_and_the_next_version_answers_each(desk, lab):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    assert lab.shown_results()[-1].endswith("marked as unsourced: 7%. To have it reviewed, stop.")
    at = desk.book.current.text.encode().index(b"up 7%")
    for _ in range(2):
        deliverables.add_comment(desk.reviewer, run.uid, 1, "Where is this from?", at, at + 5)
    deliverables.discard_comment(desk.reviewer, run.uid, deliverables.add_comment(desk.reviewer, run.uid, 1, "No").pk)
    assert (lab.fresh(run).head_seq, deliverables.drafts(desk.finance, run).count()) == (run.head_seq, 0)
    with pytest.raises(BadInput, match="empty"):
        deliverables.send_review(desk.finance, run.uid)

    for _ in range(2):
        deliverables.send_review(desk.reviewer, run.uid, "Shorter, please.")
    fix = {"Support": "We had 412 tickets [F2]."}
    run = desk.then(write(1, "C1", **fix), write(1, "C1", "C2", **fix))

    assert '- C1 on "up 7%": Where is this from?\n- C2: Shorter, please.' in lab.last_words()
    assert "what became of C2" in lab.shown_results()[-2]
    assert [(comment.quote, comment.answer_text) for comment in desk.book.comments] == [
        ("up 7%", "Changed."),
        ("", "Changed."),
    ]
    assert desk.book.current.text == (
        "# Operating review, 2026-07\n\n## Revenue\n\nNRR was 96.0% on $4.1M, from currency [F1].\n\n"
        "## Support\n\nWe had 412 tickets [F2].\n"
    )
    assert (run.cause, len(lab.events(run, "review"))) == ("open_items", 1)


def test_a_comment_keeps_its_words_after_a_nul_in_the_deliverable(desk):
    run = desk.start(write(0, Revenue="\0\0 It fell sharply, we think."))
    at = desk.book.current.text.encode().index(b"sharply")
    deliverables.add_comment(desk.reviewer, run.uid, 1, "How much?", at, at + 7)
    deliverables.send_review(desk.reviewer, run.uid)

    assert desk.book.comments[0].quote == "sharply"


def test_the_prompt_never_holds_an_old_draft(desk, lab):
    def read_it(request):
        return call("read_evidence", ref=desk.book.current.event.evidence)

    run = desk.start(desk.nrr(), desk.tickets(), FIRST, read_it, tables=REPORT + budget(8000))
    assert lab.step_requests()[-1].count(b"up 7%") == 2
    seen = len(lab.step_requests())

    deliverables.edit(desk.reviewer, run.uid, 1, desk.book.current.text.replace(", up 7%", ""))
    deliverables.send_review(desk.reviewer, run.uid, "Add a caveat.")
    run = desk.then(write(1, "C1", Caveats="None."), write(2, "C1", Caveats="July is not closed."), *filler(25))

    assert run.compactions > 0
    assert not any(b"up 7%" in body for body in lab.step_requests()[seen:])
    assert "Nothing was written: the current version is 2" in lab.text(lab.events(run, "tool_result")[5].evidence)
    assert f"version 3, is {desk.book.current.event.evidence}; sections: Revenue, Support, Caveats" in lab.last_words()
    assert "F1 nrr, proposed" in lab.last_words()
    for step in range(run.steps):
        request = request_at_step(run, step + 1)
        assert request.exact
        validate(request.body)


def test_a_stale_edit_or_acceptance_is_refused_and_overwrites_nothing(desk):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    text = desk.book.current.text
    for _ in range(2):
        deliverables.edit(desk.finance, run.uid, 1, text.replace("\n", "\r\n") + "Hers.")

    with pytest.raises(Conflict, match="not saved"):
        deliverables.edit(desk.reviewer, run.uid, 1, text + "His.")
    with pytest.raises(BadInput, match="F9 does not exist"):
        deliverables.edit(desk.reviewer, run.uid, 2, text + "[F9]")
    with pytest.raises(Conflict, match="nothing was accepted"):
        deliverables.accept(desk.finance, run.uid, 1)
    assert [version.text for version in desk.book.versions] == [text, text + "Hers.\n"]


def test_acceptance_freezes_it_frees_publishing_and_is_what_the_next_period_starts_from(desk, lab):
    publish = call("write", path="report")
    options = {"tools": {"write": "after_acceptance = true"}}
    run = desk.start(desk.nrr(), desk.tickets(), FIRST, publish, **options)
    findings.decide(desk.finance, run.uid, "F1", "reject", "We hedge")
    with pytest.raises(Conflict, match="cites F1"):
        deliverables.accept(desk.finance, run.uid, 1)
    truth = desk.nrr("NRR fell to 96% on a downgrade.", differs="Another cause", replaces="F1")
    desk.then(truth, write(1, Revenue="NRR was 96% [F3].", Caveats="July is not closed."))
    # Whoever accepts the report accepts its findings, and only the metric's owner may.
    with pytest.raises(Denied, match="F3"):
        deliverables.accept(desk.reviewer, run.uid, 2)
    assert lab.marks("write") == []

    for _ in range(2):
        deliverables.accept(desk.finance, run.uid, 2, "Good")
    assert briefing(lab.actor, run.uid).deliverable == "Version 2 is accepted."
    findings.correct_definition(desk.finance, "clerk", "nrr", "Anew.", "Changed")
    run = desk.then(publish, write(2, Revenue="Later."))

    assert (run.status, lab.marks("write"), desk.statuses) == ("completed", ["report"], ["rejected", *["accepted"] * 2])
    frozen = read_frozen(run, lab.state(run).accepted)
    assert (frozen.period, frozen.version, frozen.evidence_refs) == ("2026-07", 2, [desk.rows])
    assert (frozen.definitions["nrr"].text, frozen.findings[0].verdict.reason) == ("End over start.", "We hedge")
    assert frozen.caveats == ["July is not closed.", "Numbers with no source: 7%."]
    for act in (
        lambda: deliverables.edit(desk.finance, run.uid, 2, "Other"),
        lambda: findings.decide(desk.finance, run.uid, "F3", "reject", "No"),
        lambda: rollback.roll_back(lab.actor, run.uid, step=1),
    ):
        with pytest.raises(Conflict, match="frozen"):
            act()
    assert verify_run(run) is None

    desk.start(call("read_evidence", ref=frozen.text.ref), month="2026-08", **options)
    goal = lab.last_prompt()[1]["content"]
    assert "- Rejected, nrr: NRR fell to 96% because of currency movement. Reason: We hedge" in goal
    assert "- Accepted, nrr: NRR fell to 96% on a downgrade. (start=$4,100,000, end=$3,936,000, nrr=96%)" in goal
    assert "NRR was 96% [F3]." in lab.shown_results()[1]
    desk.start(month="2026-06", **options)
    assert "Last accepted" not in lab.last_words()


def test_a_fork_does_not_get_round_a_rejection_or_quietly_replace_an_accepted_report(desk, lab):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    first, second = (fork(lab.actor, run.uid, step=4, key=key) for key in "ab")
    findings.decide(desk.finance, run.uid, "F1", "reject", "Not currency")

    with pytest.raises(Conflict, match=f"F1 down in {run.uid}"):
        deliverables.accept(desk.finance, first.uid, 1)
    assert "Not currency" in client_for(lab.actor, "rita", Role.REVIEWER).get(f"/runs/{first.uid}/review/").text
    for each in (first, second):
        findings.decide(desk.finance, each.uid, "F1", "accept")
    deliverables.accept(desk.finance, first.uid, 1)
    with pytest.raises(Conflict, match="accepted already"):
        deliverables.accept(desk.finance, second.uid, 1)
    assert lab.state(deliverables.accept(desk.finance, second.uid, 1, "Restated")).accepted


def test_a_persons_words_that_the_agent_or_a_rollback_removes_are_pointed_out(desk, lab):
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    deliverables.edit(desk.finance, run.uid, 1, desk.book.current.text + "Not audited.\n\n## Caveats\n\nEarly.")
    deliverables.send_review(desk.finance, run.uid, "Shorter.")

    desk.then(write(2, "C1", Support="412 tickets [F2]."))

    assert [desk.book.overwritten(version) for version in desk.book.versions] == [[], [], ["Not audited."]]
    page = client_for(lab.actor, "rita", Role.REVIEWER).get(f"/runs/{run.uid}/report/")
    assert "1 line that a person wrote" in page.text
    assert rollback.preview(lab.actor, run.uid, step=3).edited_versions == [2]
