"""The pages that resume, roll back, fork, revise and compare runs."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.models import Role
from agentops.web.feed import Feed
from evidence.models import Evidence
from runs import actions, curating
from runs.models import Checkpoint, Run
from runs.operating import holds, rollback
from runs.operating.forking import fork
from runs.operating.moving import Move
from runs.views import comparing
from tests.engine.test_subtasks import children_of, delegate, result, start
from tests.support.agents import REFUND, RULE, call, filler, script
from tests.web.site import PHASES, Page, chat, client_for, event_page
from tests.web.test_bad_input import ABSURD, HOSTILE, assert_inert

UNDOABLE = {"tables": REFUND, "tools": {"pay": 'undo = "refund"'}}
ONE_STEP = "[limits]\nsteps = 1"


def at(run, page=""):
    return f"/runs/{run.uid}/{page}"


def value(page, name):
    return page.all("input", name=name)[0]["value"]


def classed(page, name):
    rows = [row for row in page.all("li") if name in row.get("class", "").split()]
    return {int(seq) for row in rows for seq in row["data-events"].split()}


def inspected(client, lab, run):
    """The text of each kind's last event, having opened every event."""
    pages = {e.kind: Page(client.get(event_page(run, e), headers={"HX-Request": "true"})) for e in lab.events(run)}
    for page in pages.values():
        assert_inert(page)
    return {kind: page.text for kind, page in pages.items()}


def test_resume_briefs_first_and_then_moves_the_run_with_a_note(lab, operator, read):
    milestone = call("milestone", done=["Read the ledger"], remaining=["Pay it"])
    tools = {"look": "fresh_minutes = 0.00001", "pay": 'approval = { approvers = ["olive"], due_hours = 2 }'}
    run = lab.run(call("look", what="INV-7"), milestone, call("pay", invoice="INV-7"), tools=tools)
    assert at(run, "resume/") in read(at(run)).links()
    assert "waits for approval" in Page(operator.post(at(run, "resume/")), 409).text
    operator.post(at(run, "pause/"), {"reason": "Until Monday."})
    holds.place(lab.actor, "Bank is down", tool="pay")
    page = read(at(run, "resume/"))
    for told in (
        *("Paused by olive Until Monday.", "Objective Close the books.", "Read the ledger", "Pending Pay it"),
        *("} waits for a person", "Approval for olive; due", "hold on the tool pay: Bank is down"),
        "Resting on it: the approval of pay at step 3",
    ):
        assert told in page.text

    form = {"model": "no model", "policy": "mask", "note": "Mind the cents.", "reason": "Cheaper"}
    refused = Page(operator.post(at(run, "resume/"), form), 400)
    assert ("Mind the cents.</textarea>" in refused.html, value(refused, "reason")) == (True, "Cheaper")
    assert operator.post(at(run, "resume/"), {"policy": "compaction.baselines:Mask"}).status_code == 400
    form |= {"model": "deepseek-v4-pro", "budget_tokens": 9000}
    assert operator.post(at(run, "resume/"), form).url == at(run)
    assert operator.post(at(run, "resume/"), form).url == at(run)
    state = lab.state(run)
    assert (state.model, state.policy, len(lab.events(run, "user_message"))) == ("deepseek-v4-pro", "mask", 1)
    shown = inspected(operator, lab, run)
    assert ("Policy mask" in shown["moved"], "The run was moved" in shown["epoch"]) == (True, True)


def test_a_rollback_is_previewed_undoes_drops_and_leaves_its_branch_readable(lab, operator, read):
    note = call("note", kind="constraint", text="Rates are in cents")
    run = lab.run(call("look", what="a"), note, call("pay", invoice=HOSTILE), call("write", path="b"), **UNDOABLE)
    curating.say(lab.actor, run.uid, "Keep this.")
    curating.add_rule(lab.actor, run.uid, "Round down.")
    kept, rule = lab.events(run)[-2:]
    assert read(at(run, "rollback/")).links("?seq=")
    here = at(run, f"rollback/?seq={lab.events(run, 'tool_result')[0].seq}")
    assert here in read(event_page(run, lab.events(run, "tool_result")[0])).links()
    blocked = Page(operator.get(here))
    assert ("Pause it first" in blocked.text, bool(blocked.all("button", disabled=None))) == (True, True)
    assert operator.post(at(run, "pause/"), {"next": value(blocked, "next")}).url == here
    assert operator.post(at(run, "pause/"), {"next": "//example.invalid/"}).url == at(run)

    form = {"undo": value(blocked, "undo"), "drop": rule.seq, "reason": "Wrong table", "seen": value(blocked, "seen")}
    stale = Page(operator.post(here, form), 409)
    assert_inert(stale)
    assert "moved on since you looked" in stale.text
    assert 'by calling refund {"invoice": "<script>' in stale.text
    assert [box["value"] for box in stale.all("input", checked=None)] == [form["undo"], str(rule.seq)]
    feed = Feed(run.uid, lab.fresh(run).head_seq)
    for _ in range(2):
        assert operator.post(here, form | {"seen": value(stale, "seen")}).url == at(run)
    assert feed.news(lab.actor)["dropped"] == (rule.seq,)
    run = lab.go_on(run)
    assert (len(lab.marks("refund")), len(lab.events(run, "rolled_back"))) == (1, 1)

    page, ((first, last),) = read(at(run)), lab.state(run).abandoned
    assert classed(page, "abandoned") == set(range(first, last + 1)) - {kept.seq}
    assert page.text.count("ordered by a person") == 1
    memory = read(at(run, "memory/")).text
    assert (RULE in memory, "Round down." in memory, "Rates are" in memory) == (True, False, False)
    shown = inspected(operator, lab, run)
    assert f"Left behind events {first}–{last}" in shown["rolled_back"]
    assert ("A person ordered" in shown["tool_call"], "Call refund" in shown["tool_result"]) == (True, True)
    assert ("What the agent is told" in shown["epoch"], "removed rolled back" in shown["epoch"]) == (True, True)

    lab.brain = script()
    run = lab.resume(run)
    assert "A rollback rewrote this prompt" in read(at(run, f"steps/{run.steps}/prompt/")).text
    assert "left behind" in read(at(run, "steps/2/prompt/")).text
    steps = [row[0] for row in read(at(run, "context/"), view="table").table()]
    assert steps == ["1", *(f"{step} left behind" for step in range(2, 6)), "6 rebuilt"]
    for value_ in ABSURD:
        for page in ("rollback/", "fork/"):
            assert operator.get(at(run, page), {"step": value_}).status_code == 400
        assert operator.get(at(run, "fork/"), {"step": 1, "pin": value_}).status_code == 400
        assert operator.get(at(run, "compare/"), {"with": value_}).status_code in (400, 404)
        assert operator.get("/stopped/", {"cause": value_, "agent": value_, "status": value_}).status_code < 500
        assert operator.post(here, {"seen": 1, "drop": value_, "undo": value_}).status_code in (400, 409)
    assert "has no step 99" in read(at(run, "rollback/"), 404, step=99).text


def test_the_context_view_follows_a_rollbacks_phase_and_a_moves_budget(lab, read):
    milestone = call("milestone", done=["Read"], remaining=[], phase="settle")
    run = lab.run(call("look", what="a"), milestone, tables=PHASES)
    rollback.roll_back(lab.actor, run.uid, step=1)
    lab.start(tables=f"{PHASES}[context]\nbudget_tokens = 9000")
    run = lab.go_on(actions.resume(lab.actor, run.uid, move=Move(version=2)))
    table = read(at(run, "context/"), view="table").table()
    assert [(row[1], row[-1]) for row in table[1:]] == [
        ("1 read", "64,000"),
        ("2 settle", "64,000"),
        ("2 read", "9,000"),
    ]


def test_a_fork_takes_only_what_was_changed_and_is_compared_with_its_origin(lab, operator, read):
    steps = [call("look", what="a"), call("look", what="b"), call("pay", invoice="A")]
    origin = lab.run(*steps)
    ref = lab.events(origin, "tool_result")[1].evidence
    page = read(at(origin, "fork/"), step=1, pin=f"{ref}:0:7")
    assert "Pinned in the fork Fork without it b row 0" in page.text
    assert "outside" in read(at(origin, "fork/"), 400, step=1, pin=f"{ref}:0:9999").text
    (action,) = page.posts_to
    form = {
        "goal": "Reopen them.",
        "instructions": "You keep the books.",
        "stub_effects": "on",
        "key": value(page, "key"),
    }
    refused = Page(operator.post(action, form | {"steps": 0}), 400)
    assert ("Reopen them.</textarea>" in refused.html, value(refused, "key")) == (True, form["key"])
    assert len({operator.post(action, form).url for _ in range(2)}) == 1
    lab.brain = script(*steps[:2], call("pay", invoice="B"), call("look", what="c"))
    run = lab.go_on(origin.offspring.get())
    state = lab.state(run)
    assert (state.instructions, state.pins[0].ref) == (lab.state(origin).instructions, ref)

    page = read(at(run))
    for told in ("effects stubbed", f"Fork of {origin.uid}", "Forked by olive", "its own start here"):
        assert told in page.text
    assert "effects stubbed" in read("/runs/", origin=origin.uid).text
    assert at(origin, f"compare/?with={run.uid}") in {*page.links()} & {*read(at(origin)).links()}
    assert "The fork took over" in inspected(operator, lab, run)["epoch"]
    assert "Reopen them. Close the books. superseded" in read(at(run, "memory/")).text
    compared = read(at(origin, "compare/"), **{"with": run.uid}).text
    for told in ("in step 1.", "first differ at step 3 : calls differ", "Step 2 same", "Step 5 one run only"):
        assert told in compared

    second = lab.go_on(fork(lab.actor, run.uid, step=2))
    for left, right, step in ((origin, run, 1), (second, origin, 1), (run, second, 2)):
        comparison = comparing.comparison(left, right)
        for side in comparison.sides:
            since = [event.payload for event in lab.events(side.item.run, "model_reply")[step:]]
            assert side.cost_usd == sum(reply.cost_usd for reply in since)
            assert side.usage.input_tokens == sum(reply.usage.input_tokens for reply in since)


def test_unrelated_runs_are_compared_a_page_at_a_time(lab, read, monkeypatch):
    monkeypatch.setattr(comparing, "PAGE_STEPS", 2)
    one, other = lab.run(*filler(5, lines=1)), lab.run(*filler(5, lines=1))
    assert f"?with={other.uid}" in read(at(one, "compare/")).links()
    with CaptureQueriesContext(connection) as queries:
        page = read(at(one, "compare/"), **{"with": other.uid, "from": 3})
    assert len(queries) < 60
    assert "They share no history. Their calls, results and answers are the same at every step" in page.text
    assert ("from=1" in page.link(rel="prev"), "from=5" in page.link(rel="next")) == (True, True)
    assert "same run" in read(at(one, "compare/"), 400, **{"with": one.uid}).text
    assert_inert(read(at(chat(lab.actor, HOSTILE, said=HOSTILE, arguments=HOSTILE), "compare/"), **{"with": one.uid}))


def test_a_new_version_starts_from_the_edited_handoff(lab, operator, read):
    old = lab.run(call("milestone", done=["July is reconciled"], remaining=["Check August"]))
    assert "- July is reconciled</textarea>" in read(at(old, "revise/")).html
    form = {"accepted": "- July, but for account 72", "open": "- August"}
    assert "account 72</textarea>" in Page(operator.post(at(old, "revise/"), form), 400).html
    page = Page(operator.post(at(old, "revise/"), form | {"goal": "Close August."}, follow=True))
    run = old.offspring.get()
    assert (f"Version 2, after {old.uid}" in page.text, "Handoff Accepted: - July, but" in page.text) == (True, True)
    assert ("Replaced by version 2" in read(at(old)).text, read(at(old, "memory/")).posts_to) == (True, set())
    assert f"Origin {old.uid}" in inspected(operator, lab, run)["handoff"]


def test_a_parent_shows_its_subtasks_and_reruns_or_cancels_a_stopped_one(lab, operator, read):
    children = {"north": [call("look", what="n"), result(lab)], "south": []}
    run = lab.go_on(start(lab, [delegate("sales", "north"), delegate("payer", "south")], children=children))
    north, _, stuck = children_of(run)
    page = read(at(run))
    for told in ("The subtask payer needs a person", "sales Completed", '"explanation": "Result of north"'):
        assert told in page.text
    assert {at(stuck, "rerun/"), at(stuck, "cancel/")} <= page.posts_to
    assert at(stuck, "resume/") in page.links()
    assert "Submitted result" in read(at(north)).text
    assert "Subtasks that would be cancelled payer" in read(at(run, "rollback/"), step=0).text
    assert operator.post(at(stuck, "rerun/"), {"next": at(run)}).url == at(run)
    assert len(children_of(lab.go_on(run))) == 4
    assert "Its run" in inspected(operator, lab, run)["subtask_ended"]
    assert "without the result" in inspected(operator, lab, stuck)["sent_back"]
    agent = read("/agents/clerk/").text
    for told in ("source tools.py:pay", "payer Payments tools look, pay", "Result contract the default", "Owners any"):
        assert told in agent


def test_stopped_runs_are_resumed_by_cause_at_a_pace(lab, operator, read):
    assert "No run is stopped" in read("/stopped/").text
    runs = [lab.run(*filler(2, lines=1), tables=ONE_STEP) for _ in range(3)]
    actions.pause(lab.actor, lab.start().uid)
    assert "/stopped/" in read("/").links()
    assert [row[1:3] for row in read("/stopped/").table()] == [["Step limit reached", "3"], ["By an operator", "1"]]
    assert len(read("/runs/", cause="step_limit").table()) == 3
    here, form = "/stopped/?cause=step_limit", {"runs": [run.uid for run in runs[:2]], "per_minute": 2, "reason": "Go"}
    refused = Page(operator.post(here, form), 409)
    assert (refused.text.count("Raise that limit"), value(refused, "reason")) == (2, "Go")
    assert [box["value"] for box in refused.all("input", checked=None)] == form["runs"]
    assert "Resumed 2 runs" in Page(operator.post(here, form | {"steps": 9}, follow=True)).text
    first, second, third = Run.objects.order_by("pk")[:3]
    assert (second.wake_ms - first.wake_ms, third.status) == (30_000, "halted")


def test_the_drill_names_the_checkpoint_that_fails(lab, read, monkeypatch):
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="B"))
    assert "from every checkpoint" in read(at(run, "drill/"), start=1).text
    Checkpoint.objects.filter(seq=Checkpoint.objects.order_by("seq")[1].seq).update(state=b"{")
    assert "from 1 of 3 checkpoints" in read(at(run, "drill/"), start=1).text
    monkeypatch.setattr("agentops.web.pages.resuming.MOST_DRILLED_EVENTS", 3)
    assert "too many for a page" in read(at(run, "drill/"), start=1).text


def test_allowing_once_more_messaging_a_completed_run_and_retiring_a_rule(lab, admin, operator, read):
    run = lab.run(call("pay", invoice="A"))
    paid = event_page(run, lab.events(run, "tool_result")[0])
    assert f"{paid}allow/" in read(paid).posts_to
    assert "Give a reason" in Page(operator.post(f"{paid}allow/"), 400).text
    assert f"{paid}allow/" not in Page(operator.post(f"{paid}allow/", {"reason": "It bounced"}, follow=True)).posts_to
    assert read(at(run, "memory/")).posts_to == {at(run, "tell/")}
    page = Page(operator.post(at(run, "tell/"), {"kind": "message", "text": "Again."}, follow=True))
    assert ("Queued" in page.text, at(run, "retire/") in page.posts_to) == (True, False)

    boss = client_for(admin, "ada", Role.ADMIN)
    form = {"ref": value(Page(boss.get(at(run, "memory/"))), "ref"), "reason": "Unlocked"}
    assert "admin role" in Page(operator.post(at(run, "retire/"), form), 403).text
    assert "It has no rules" in Page(boss.post(at(run, "retire/"), form, follow=True)).text
    assert f"The rule {RULE} Reason Unlocked" in inspected(operator, lab, run)["rule_retired"]


def test_a_question_and_a_hold_lead_to_their_ways_out(lab, operator, read):
    run = lab.run(call("ask", kind="question", text="Which bank?"), tables="[inbox]\nask = true")
    (question,) = lab.events(run, "question")
    page = read(at(run))
    assert (bool(page.links(f"/questions/{question.seq}/")), 'has a question "Which bank?"' in page.text) == (
        True,
        True,
    )
    Evidence.objects.filter(ref=question.evidence).update(blob=None, salt=None)
    assert "erased" in inspected(operator, lab, run)["question"]
    holds.place(lab.actor, "Bank is down")
    assert "See the hold" in read(at(lab.run())).text
