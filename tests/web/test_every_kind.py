"""The inspector and the timeline, for one event of every kind."""

from compaction.messages import Message, Span
from runs.agents.definition import Limits
from runs.describing import describe
from runs.record import events as e
from runs.record.journal import Journal
from runs.review import deliverables, findings
from tests.support.agents import call
from tests.support.reporting import FIRST, Desk
from tests.web.site import Page, event_page
from tests.web.test_bad_input import HOSTILE, assert_inert


def reviewed(lab):
    desk = Desk(lab)
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    findings.decide(desk.finance, run.uid, "F2", "accept")
    findings.decide(desk.finance, run.uid, "F1", "reject", "We hedge.")
    deliverables.add_comment(desk.reviewer, run.uid, 1, "Where is this from?", 0, 9)
    deliverables.send_review(desk.reviewer, run.uid)
    return desk, run


def samples(run, by, text):
    """Kinds that the reviewed run lacks. They are only shown, so they need not follow from one another."""
    span, deed, size = Span(text, 0, 4), e.Deed(run.uid, 1, 0, "pay"), 4
    ask = Message("user", 1, ("Summarise.",))
    bearings = e.Bearings(span, None, [], [], [], (), "", None, None, None, None, (), ())
    return [
        *(e.CallInterrupted(0, "pay", "timeout", size), e.LateResult(1, "pay", "ok", size), e.ToolAttached(0, size)),
        *(kind(0, "pay", "happened", by, size) for kind in (e.CallSettled, e.CallChecked)),
        *(e.UndoOrdered(-1, "refund", size, by, deed), e.RepeatAllowed(by, size, deed)),
        *(e.ImportAdvanced(1, 2), e.SubtaskImported(run=run.uid)),
        e.SubtaskStarted(0, "sales", run.uid, size, Limits(), "k"),
        e.SubtaskEnded(subtask="sales", run=run.uid, status="completed", size=size),
        e.SubtaskBilled(run=run.uid),
        *(e.UserSaid(by, size), e.GoalReplaced(by, size), e.RuleRetired(span, by, size), e.Annotated(1, by, size)),
        *(e.ApprovalRequested(0, "pay", size, "once", "k"), e.Reassigned(1, by, "group:x")),
        *(e.ArgumentsEdited(1, by, size), e.ApprovalDecided(1, "pay", True, by, size, text)),
        *(e.QuestionAsked(0, "question", size, (0, 4)), e.Answered(1, span, by, size)),
        *(e.Invalidated(size, (1,)), e.PriorGiven(run.uid, "2026-06", size, (text,))),
        *(e.CommentAnswered(1, 2, "declined", size), e.DeliverableAccepted(1, by, size, (text,))),
        *(e.RunResumed(by), e.HoldLifted(), e.SentBack("revision"), e.ResultSubmitted(size, (text,))),
        e.Moved(by, 1, "m", "default", False, "structured", 9000, 500, "", 0, False),
        *(e.SourceNamed(), e.SourceFile("chat"), e.ImportFinished()),
        *(e.NoteMade("constraint", size, text), e.MilestoneReached(size, (0, 0)), e.Drifted("look", 1, 2)),
        *(e.Pinned(span), e.Unpinned(text, by), e.SummaryCorrected(by, 1, 1, 2, size), e.CompactionRequested(by)),
        *(e.PreviewMade(), e.ModelFaulted(cause="rate_limited"), e.EvidenceAged((text,))),
        e.MessageAdded("notice", (span,), 1),
        e.SummaryMade(1, 1, ask, "m", 1, 2, "digest", size),
        *(e.EpochStarted(cause, text, (ask,), 10) for cause in ("definition", "revision")),
        *(e.RolledBack(by, size, 1, 0, "digest", bearings), e.Forked(by, size, run.uid, run.uid, 1)),
        *(e.HandedOver(by, size, run.uid, 1, span), e.Superseded(by)),
        *(e.OffPeakSet(by, True), e.WaitEnded("off_peak")),
        e.BundleImported(by, "ab" * 32),
        *(
            e.Redacted(1, {"aws-key": 1}),
            e.Erased("er_1", by, gone=(text,)),
            e.Relabelled(by, size, 1),
            e.Connected("gateway"),
            e.Rewritten("user", size, 1),
        ),
    ]


def test_every_kind_of_event_has_words_a_row_and_an_inspector(lab, operator, read, monkeypatch):
    desk, run = reviewed(lab)
    journal = Journal.reopened(run)
    with monkeypatch.context() as patch, journal.commit():
        patch.setattr("runs.record.journal.project", lambda *_: None)
        for payload in samples(run, desk.finance.id, desk.rows):
            journal.append(payload, journal.prepare(HOSTILE))
    events = {(event.kind, getattr(event.payload, "cause", "")): event for event in lab.events(run)}
    assert {kind for kind, _ in events} == set(e.KINDS)
    told = {}
    for (kind, cause), event in events.items():
        assert describe(event) != kind
        told[kind, cause] = page = Page(operator.get(event_page(run, event), headers={"HX-Request": "true"}))
        assert_inert(page)
        assert not page.links("None"), kind
    for first in range(1, journal.run.head_seq, 60):
        assert_inert(read(f"/runs/{run.uid}/", **{"from": first}))

    assert "412 tickets came in. See the rows. Figures Figure Value From n 412" in told["finding", ""].text
    assert "Rejected F1" in told["finding_rejected", ""].text
    assert "because of currency movement. Reason We hedge." in told["finding_rejected", ""].text
    assert "Version 1 Operating review" in told["deliverable", ""].text
    assert "definition was corrected" in told["epoch", "definition"].text
    assert f"/runs/{run.uid}/review/" in told["finding", ""].links()


def test_a_run_that_waits_for_a_verdict_leads_to_its_review(lab, read):
    plain = lab.run(call("look", what="a"))
    assert not read(f"/runs/{plain.uid}/").links("/review/")
    unwritten = lab.start(tables='[deliverable]\ntitle = "Report"')
    assert read(f"/runs/{unwritten.uid}/").links("/review/")

    desk = Desk(lab)
    run = desk.start(desk.nrr(), desk.tickets(), FIRST)
    page = read(f"/runs/{run.uid}/")
    assert (run.cause, page.links("/review/")) == ("open_items", [f"/runs/{run.uid}/review/"] * 2)
    assert "Finding F1 on nrr NRR fell to 96%" in page.text
    assert f"/runs/{run.uid}/review/" in read("/").links()
