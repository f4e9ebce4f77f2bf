"""The operating review, played on the real engine."""

import json

from access.accounts import FIRST_ADMIN
from access.actors import actor_for
from access.models import User
from agentops.demo import seed, story
from agentops.demo.standin.brains.review.theories import CURRENCY
from evidence.models import Evidence
from runs import curating
from runs.models import Run
from runs.operating import rollback
from runs.operating.forking import fork
from runs.operating.moving import Move
from runs.record.verify import verify_run
from runs.review import approvals, deliverables, findings
from runs.review.inbox import described, open_items
from runs.review.marks import marks_in, unsourced
from tests.support.deepseek import validate


def loose(book, version):
    return unsourced(version.text, marks_in(version.text, book.by_name))


def test_a_month_goes_from_data_to_a_published_report_and_the_next_builds_on_it(lab, cast, october, tmp_path):
    run = story.play(cast, october, *story.REVIEW, story.approve_publishing)

    book = story.casebook(cast, run)
    wrong, right = (finding for finding in book.findings if finding.made.metric == "nrr")
    assert (run.status, run.compactions >= 2, len(book.subtask_results)) == ("completed", True, 3)
    assert (wrong.status, wrong.claim.endswith("because of currency movement.")) == ("rejected", True)
    assert (right.status, "two enterprise downgrades" in right.claim) == ("accepted", True)
    shown = {figure.name: figure.shown for figure in right.text.figures}
    assert (shown["nrr"], shown["both"], shown["currency"]) == ("98.1%", "-$72,265", "-$16,679")
    assert [loose(book, version) for version in book.versions] == [["75"], ["75"], [], []]
    assert [comment.answer.payload.outcome for comment in book.comments] == ["done", "done", "declined"]
    assert all(words in book.current.text for words in ("|---|", "```chart", story.CAVEAT, "scripted stand-in"))
    cited = {span.ref for finding in book.findings for span in finding.made.cited}
    assert set(Evidence.objects.filter(ref__in=cited).values_list("media_type", flat=True)) == {"text/csv"}
    assert any(event.payload.trimmed and event.evidence in cited for event in lab.events(run, "tool_result"))
    (notice,) = tmp_path.glob("agentops-demo-board-*/*")
    assert json.loads(notice.read_text())["report"] == book.current.text

    following = story.play(cast, story.start(cast, story.NEXT_MONTH, "default"), story.accept_findings)
    book = story.casebook(cast, following)
    assert "Following up the accepted review of 2026-10" in book.current.text
    assert loose(book, book.current) == []
    seed.admit_visitor(lab.actor)
    visitor = actor_for(User.objects.get(username=FIRST_ADMIN))
    assert [(item.run.uid, item.mine) for item in described(visitor, list(open_items(visitor)))] == [
        (following.uid, True)
    ]
    assert story.is_untouched(cast, following)
    deliverables.accept(visitor, following.uid, 1)
    assert not story.is_untouched(cast, following)
    assert not any(user.has_usable_password() for user in User.objects.all())
    assert [verify_run(one) for one in Run.objects.all()] == [None] * 8
    for exchange in lab.model.requests:
        validate(exchange.body)

    # Taking the publishing back, and refusing it when the agent asks again.
    (effect,) = rollback.preview(visitor, run.uid, seq=story.casebook(cast, run).state.accepted).effects
    rollback.roll_back(visitor, run.uid, seq=story.casebook(cast, run).state.accepted, undo=[effect.id], resume=True)
    run = story.play(cast, run, story.approve_publishing)
    approvals.reject(visitor, run.uid, story.casebook(cast, run).state.items[0].seq, "Not before the board meets")
    run = story.go_on(cast, run)
    assert (run.status, notice.exists()) == ("completed", False)
    assert "was not published" in lab.text(lab.events(run, "model_reply")[-1].evidence)


def test_the_script_copes_with_a_visitor_who_departs_from_the_story(lab, cast, october):
    def waiting():
        run = story.go_on(cast, october)
        book = story.casebook(cast, run)
        assert (run.cause, book.unsound(book.current), book.open_comments) == ("open_items", [], [])
        return book

    def standing(metric):
        return [one for one in waiting().findings if one.made.metric == metric and one.stands]

    text = waiting().current.text
    deliverables.edit(cast.finance, october.uid, 1, text.replace("## Retention\n", "## Retention\n\nMy own line.\n"))
    findings.decide(cast.finance, october.uid, "F3", "correct", "Hm", correction="## Support was fine [F9]")
    findings.correct_definition(cast.finance, story.AGENT, "nrr", "As before, at constant currency.", "Board's wish")
    findings.correct_definition(lab.actor, story.AGENT, "seat_usage", "Weekly active seats.", "Stricter")
    assert "at constant currency fell to 98.6%" in standing("nrr")[0].claim
    assert "a script cannot read a corrected one" in standing("seat_usage")[0].claim

    for _ in range(2):
        findings.decide(cast.finance, october.uid, standing("nrr")[0].name, "reject", 'Nein.\n- "F2" ✗', scope="report")
    deliverables.send_review(cast.finance, october.uid, "Make it rhyme.")
    book = waiting()
    assert (standing("nrr"), "No finding on this stands." in book.current.text) == ([], False)
    assert all(words in book.current.text for words in ("My own line.", "Support was fine F9 (as corrected"))
    assert "cannot follow free text" in book.comments[0].answer_text

    curating.say(lab.actor, october.uid, "What about Spain?")
    assert waiting().current.number == book.current.number
    assert "cannot follow free text" in lab.text(lab.events(book.run, "model_reply")[-1].evidence)
    rollback.roll_back(lab.actor, october.uid, step=3, resume=True)
    assert waiting().current.number > book.current.number


def test_truncation_makes_the_script_forget_a_rejection_that_the_default_policy_keeps(lab, cast, october):
    run = story.play(cast, october, story.reject_currency)

    def proposes_currency_again(policy):
        branch = story.go_on(cast, fork(lab.actor, run.uid, step=run.steps, move=Move(policy=policy)))
        for _ in range(2):
            curating.request_compaction(lab.actor, branch.uid)
            curating.say(lab.actor, branch.uid, f"Go on from step {branch.steps}.")
            branch = story.go_on(cast, branch)
        assert branch.cause == "open_items"
        replies = [lab.text(event.evidence) for event in lab.events(branch, "model_reply") if event.step > run.steps]
        return any(CURRENCY.mark in reply for reply in replies)

    assert (proposes_currency_again("structured"), proposes_currency_again("truncate")) == (False, True)
