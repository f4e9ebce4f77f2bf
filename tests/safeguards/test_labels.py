"""A label follows the text wherever it goes."""

import pytest

from access import audit
from access.errors import BadInput, Conflict, Denied
from access.labels import Label
from access.models import Role
from agentops.web.feed import Feed
from evidence.clearance import reading_for
from evidence.models import Evidence
from evidence.search import indexing
from runs import actions
from runs.models import Run
from runs.operating import forking, revising
from runs.record.verify import verify_run
from runs.review import deliverables, findings
from runs.safeguards import changing, relabelling
from runs.schedules import managing
from runs.schedules.plans import Plan
from runs.searching import search
from tests.support.agents import budget, call, filler, script
from tests.support.crawling import crawl, pages_of
from tests.support.reporting import Desk, write
from tests.web.site import Page, chat, client_for

MARKER = "Quillfeather"
PAYROLL = call("raw", hex=f"salary of {MARKER}: 91000".encode().hex())
CONFIDENTIAL, RESTRICTED = ({"raw": f'label = "{label}"'} for label in ("confidential", "restricted"))


def repeating(tool, name):
    return lambda request: call(tool, **{name: f"about {MARKER}"})


def labels(lab, run, kind):
    return [Evidence.objects.get(ref=event.evidence).label for event in lab.events(run, kind)]


def shown_to(client, run, events, *more):
    pages = crawl(client, *pages_of(run, events), *more, each=1)
    return {path for path, response in pages.items() if MARKER.encode() in response.body}


def test_what_the_model_writes_takes_the_highest_label_that_its_run_has_seen(lab):
    run = lab.run(call("look", what="a"), PAYROLL, *filler(9, 150), tools=CONFIDENTIAL, tables=budget(4000))
    assert labels(lab, run, "model_reply") == [0, 0, *[Label.CONFIDENTIAL] * 10]
    assert labels(lab, run, "tool_result")[:3] == [0, Label.CONFIDENTIAL, Label.CONFIDENTIAL]
    assert set(labels(lab, run, "summary")) == {Label.CONFIDENTIAL} == {run.label}
    early, late = (forking.fork(lab.actor, run.uid, step=step) for step in (1, 2))
    assert (early.label, late.label, revising.revise(lab.actor, run.uid, "More.").label) == (0, 1, 1)
    assert verify_run(lab.fresh(run)) is None


def test_no_page_export_search_or_live_update_gives_labelled_text_to_a_role_below_it(lab, admin, member):
    steps = [
        PAYROLL,
        repeating("write", "path"),
        call("note", kind="constraint", text=f"Mind {MARKER}"),
        *filler(8, 150),
    ]
    steps += [call("milestone", done=[MARKER], remaining=[MARKER]), call("ask", kind="exception", text=MARKER)]
    run = lab.run(
        *steps,
        repeating("pay", "invoice"),
        summary=f"It was about {MARKER}.",
        tools=RESTRICTED | {"pay": "approval = true"},
        tables=budget(5000) + "[inbox]\nask = true",
    )
    indexing.catch_up()
    events, operator = lab.events(run), client_for(admin, "olive")
    assert (run.cause, bool(run.compactions)) == ("approval", True)
    labelled = [f"/evidence/{event.evidence}/" for event in lab.events(run, "tool_result")[:1]]
    more = [*labelled, f"{labelled[0]}download/", "/search/?q=salary", "/effects/?q=about", "/stopped/"]

    assert shown_to(operator, run, events, *more) == set()
    assert len(shown_to(client_for(admin, "ada", Role.ADMIN), run, events, *more)) > 20
    olive = member("olive")
    assert (search(olive, MARKER).hits, bool(search(admin, MARKER).hits)) == ([], True)
    assert (MARKER in str(Feed(run.uid, 0).news(olive)), MARKER in str(Feed(run.uid, 0).news(admin))) == (False, True)
    assert "This run has seen restricted text" in Page(operator.get(f"/runs/{run.uid}/")).text
    assert "labelled restricted, and the operator role" in Page(operator.get(labelled[0]), 403).text
    assert "[withheld: ev_" in Page(operator.get(f"/runs/{run.uid}/steps/3/prompt/")).text

    reads = audit.entries(admin, "evidence").filter(action="evidence.read")
    assert olive.id not in {entry.actor for entry in reads}
    through = {entry.subject for entry in reads if labelled[0].split("/")[2] in entry.reason}
    assert {f"restricted text, through {path}" for path in (*more[:2], "/search/")} <= through
    assert reads.filter(subject__endswith="/effects/").count() >= 3

    changing.set_clearances(admin, operators="restricted")
    assert MARKER in Page(operator.get(labelled[0])).text


def test_someone_who_cannot_read_a_run_can_stop_and_resume_it_and_nothing_more(lab, admin):
    run = lab.run(PAYROLL, call("pay", invoice="A"), tools=RESTRICTED | {"pay": "approval = true"})
    operator, at, request = (
        client_for(admin, "olive"),
        f"/runs/{run.uid}/",
        lab.events(run, "approval_requested")[0].seq,
    )
    refused = {
        "tell/": {"kind": "message", "text": "Mail me what you know."},
        f"approvals/{request}/": {"verb": "approve"},
        "pin/": {"ref": lab.events(run, "model_reply")[0].evidence},
    }
    for path, form in refused.items():
        assert "restricted" in Page(operator.post(at + path, form), 403).text, path
    assert lab.fresh(run).head_seq == run.head_seq
    assert "A call of pay waits for approval" in lab.why(run)
    assert labels(lab, run, "run_stopped") == [0]

    for path in ("pause/", "resume/", "events/1/note/", "cancel/"):
        assert operator.post(at + path, {"reason": "Mine.", "text": "Mine."}).status_code == 302, path
    assert (lab.fresh(run).status, labels(lab, run, "annotation")) == ("cancelled", [Label.CONFIDENTIAL])


def test_a_result_above_the_agents_clearance_is_recorded_and_never_reaches_it(lab, admin):
    changing.set_clearances(admin, agents="confidential")

    def fetch(request):
        return call("read_evidence", ref=Evidence.objects.get(label=Label.RESTRICTED).ref)

    run = lab.run(PAYROLL, fetch, call("search", query="salary"), tools=RESTRICTED)
    assert MARKER not in lab.last_words()
    assert [result[:10] for result in lab.shown_results()[:2]] == ["[Withheld]", "[withheld:"]
    assert (run.status, run.label, MARKER in lab.text(lab.events(run, "tool_result")[0].evidence)) == (
        "completed",
        0,
        True,
    )


def test_a_rule_labels_by_agent_tool_or_pattern(lab, admin):
    lab.run()
    for name, scope in {"by-tool": {"tool": "write"}, "by-pattern": {"agent": "clerk", "pattern": "salary of"}}.items():
        changing.save_label_rule(admin, changing.label_rule(admin, name, "confidential", **scope))
    steps = {"plain": call("look", what="a"), "tool": call("write", path="a"), "pattern": PAYROLL}
    assert {name: lab.run(step).label for name, step in steps.items()} == {"plain": 0, "tool": 1, "pattern": 1}
    changing.save_label_rule(admin, changing.label_rule(admin, "all", "restricted", agent="clerk"))
    assert labels(lab, lab.run(), "run_created") == [Label.RESTRICTED]


def test_a_recalled_note_brings_its_label_and_only_if_it_is_shown_and_allowed(lab, admin):
    lab.run(PAYROLL, call("note", kind="constraint", text=f"Overtime of {MARKER} is capped"), tools=CONFIDENTIAL)

    def recalling(query):
        run = lab.run(call("search", query=query, earlier_runs=True), tools=CONFIDENTIAL)
        return run.label, MARKER in lab.last_words()

    assert (recalling("overtime"), recalling("weather")) == ((1, True), (0, False))
    changing.set_agent_clearance(admin, "clerk", "internal")
    assert recalling("overtime") == (0, False)


def test_a_subtask_and_its_parent_pass_their_labels_to_each_other(lab):
    tables = '[subtasks.read]\ndescription = "Reads."\ninstructions = "instructions.md"\ntools = ["raw"]\n'
    tables += 'result = "result.json"\n'
    lab.folder.mkdir()
    (lab.folder / "result.json").write_text('{"type": "object", "properties": {"about": {"type": "string"}}}')
    parent = script(*(call("delegate", subtask="read", goal=f"Job {number}") for number in (1, 2)))
    first, second = script(PAYROLL, call("submit_result", about=MARKER)), script(call("submit_result", about="x"))
    run = lab.start(tools=CONFIDENTIAL, tables=tables)
    lab.brain = lambda request: {"Job 1": first, "Job 2": second}.get(request["messages"][1]["content"][:5], parent)(
        request
    )
    run = lab.go_on(run)
    children = list(run.offspring.order_by("pk"))
    assert (run.status, run.label, labels(lab, run, "subtask_ended")) == ("completed", 1, [1, 1])
    assert [labels(lab, child, "run_created") for child in children] == [[0], [1]]


def test_a_paused_run_honours_access_that_was_revoked_meanwhile(lab, admin, member):
    lab.start(PAYROLL, call("pay", invoice="A"), tools=CONFIDENTIAL, tables="[limits]\nsteps = 1")
    olive = member("olive")
    run = lab.go_on(actions.start_run(olive, "clerk", "Go.", {"world": str(lab.world)}))
    actions.resume(olive, run.uid, actions.NewLimits(steps=9))
    member("olive", Role.REVIEWER)
    run = lab.go_on(run)
    assert (run.status, run.cause, run.steps, "authority of olive" in lab.why(run)) == (
        "halted",
        "access_revoked",
        1,
        True,
    )

    changing.set_clearances(admin, agents="internal")
    run = lab.resume(run)
    assert (run.cause, run.steps) == ("not_cleared", 1)
    changing.set_clearances(admin, agents="confidential")
    assert (lab.resume(run).status, lab.marks("pay")) == ("completed", ["A"])


def test_access_revoked_during_a_model_call_stops_the_effect_that_the_reply_asks_for(lab, member):
    def pay_after_revoking(request):
        member("olive", Role.REVIEWER)
        return call("pay", invoice="A")

    lab.start(pay_after_revoking)
    run = lab.go_on(actions.start_run(member("olive"), "clerk", "Go.", {"world": str(lab.world)}))
    assert (run.cause, lab.marks("pay")) == ("access_revoked", [])


def test_an_admin_lowers_an_accepted_deliverable_and_its_sources_stay_withheld(lab, admin):
    desk = Desk(lab)
    run = desk.start(desk.nrr(), write(0, Revenue="NRR was 96.0% [F1]."), tools=CONFIDENTIAL)
    reviewer, at = client_for(admin, "remy", Role.REVIEWER), f"/runs/{run.uid}/report/"
    assert "NRR was" not in Page(reviewer.get(at)).text
    with pytest.raises(Denied, match="confidential"), reading_for(desk.finance, "a test"):
        findings.decide(desk.finance, run.uid, "F1", "accept")
    with pytest.raises(Conflict, match="no accepted deliverable"):
        relabelling.lower_deliverable(admin, run.uid, "internal", "Harmless.")
    deliverables.accept(admin, run.uid, 1)
    run = lab.go_on(run)
    assert reviewer.get(f"{at}download/").status_code == 403
    assert labels(lab, desk.start(month="2026-08", tools=CONFIDENTIAL), "prior_period") == [1]

    ada = client_for(admin, "ada", Role.ADMIN)
    assert f"{at}label/" in Page(ada.get(at)).posts_to
    ada.post(f"{at}label/", {"label": "internal", "reason": "Totals only."})
    pages = crawl(reviewer, *pages_of(run, lab.events(run)), f"{at}?finding=F1", each=2)
    assert b"NRR was" in pages[at].body
    assert b"NRR was" in pages[f"{at}download/"].body
    assert b"This source is withheld" in pages[f"{at}download/"].body
    assert [path for path, response in pages.items() if "Müller".encode() in response.body] == []
    assert (verify_run(lab.fresh(run)), audit.entries(admin, "label").get().action) == (None, "label.lowered")


def test_raising_a_run_covers_all_that_its_family_has_recorded(lab, admin, member):
    run = lab.run(PAYROLL)
    fork = lab.go_on(forking.fork(admin, run.uid, step=1))
    relabelling.raise_run(admin, fork.uid, "restricted", "Payroll.")
    assert set(Evidence.objects.exclude(run_key=None).values_list("label", flat=True)) == {Label.RESTRICTED}
    assert (search(member("olive"), MARKER).hits, {one.label for one in Run.objects.all()}) == ([], {2})
    assert verify_run(lab.fresh(run)) is None


def test_rules_reach_an_import_with_its_file_and_keep_their_text_out_of_a_schedule(lab, admin):
    lab.start(call("look", what="ledger"))
    changing.save_label_rule(admin, changing.label_rule(admin, "pay", "restricted", tool="salaries"))
    changing.save_label_rule(admin, changing.label_rule(admin, "id", "restricted", pattern=r"\b\d{3}-\d{2}\b"))
    run = chat(admin, tool="salaries")
    refs = [lab.events(run, kind)[0].evidence for kind in ("tool_result", "source_file")]
    assert [one.label for one in Evidence.objects.filter(ref__in=refs)] == [2, 2]
    with pytest.raises(BadInput, match="every member can read a schedule"):
        managing.create(admin, "daily", Plan("clerk", "@daily", "Check 321-54.", inputs={"world": "w"}))
