import csv
import io
import json
from datetime import date

import pytest

from access.actors import Actor, actor_for
from access.models import Role, Workspace
from agentops.demo.standin import Answer
from runs.insights import effects
from runs.insights.effects import EffectFilter, Search
from runs.operating import forking, rollback
from runs.record.verify import verify_run
from runs.review import approvals
from runs.schedules.models import Schedule, ScheduledStart
from tests.support import agents
from tests.support.agents import REFUND, call, script
from tests.web.site import run_in_doubt

LIMIT = '''
def set_limit(account: int, limit: int, attach) -> str:
    """Changes a limit."""
    attach(before={"limit": 500, "owner": "Zoë"})
    if limit < 0:
        raise ValueError("=SUM(A1)")
    attach(after={"limit": limit, "owner": "Zoë"}, revision="rev-8")
    return "=SUM(A1)"
'''
TABLE = '[tools.set_limit]\npython = "tools.py:set_limit"\neffect = "once"\napproval = true\n'


@pytest.fixture
def found(admin):
    def find(**wanted):
        return [(it.tool, it.outcome, it.rolled_back) for it in Search(admin, EffectFilter(**wanted)).page().effects]

    return find


def test_who_changed_account_72_and_why(lab, monkeypatch, operator, read, found, command, erase_all):
    monkeypatch.setattr(agents, "TOOLS", agents.TOOLS + LIMIT)
    changes = [call("set_limit", account=account, limit=limit) for account, limit in ((72, 900), (172, -1), (9, 1))]
    run = lab.run(call("look", what="missing"), changes, goal="Raise account 72.", tables=TABLE)
    first, second, third = (event.seq for event in lab.events(run, "approval_requested"))
    olive = actor_for(operator.user)
    approvals.approve(olive, run.uid, first, "Agreed by phone", '{"account": 72, "limit": 800}')
    approvals.approve(lab.actor, run.uid, second)
    approvals.reject(lab.actor, run.uid, third, "No")
    run = lab.go_on(run)

    assert verify_run(run) is None
    assert (len(lab.events(run, "attachment")), "rev-8" in lab.last_words()) == (2, False)
    assert [outcome for _, outcome, _ in found()] == ["failed", "done", "rejected"]
    for wanted in ({"words": "account 72"}, {"words": "REV-8 zoë"}, {"person": "olive"}, {"outcome": "done"}):
        assert found(**wanted) == [("set_limit", "done", False)]
    for wanted in ({"tool": "pay"}, {"agent": "\0"}, {"until": date(2020, 1, 1)}, {"words": '"72 account"'}):
        assert found(**wanted) == []
    assert len(found(person="cli", since=run.created_at.date(), until=date.max)) == 3

    (link,) = read("/effects/", q="72").links("/effect/")
    page = read(link)
    assert page.table() == [["limit", "500", "800"], ["owner", '"Zoë"', '"Zoë"']]
    assert page.table(1) == [["account 72", "The goal"], ["limit 800", "A person's edit of the arguments step 2"]]
    for words in ("Thinking about step 2.", "Approved by olive", "Agreed by phone", "clerk, version 1", "rev-8"):
        assert words in page.text

    def exported(kind):
        return b"".join(operator.get("/effects/", {"q": "72", "format": kind}).streaming_content)

    (row,) = csv.DictReader(io.StringIO(exported("csv").decode("utf-8-sig")))
    assert (row["result"], row["changes"], row["decided_by"]) == ("'=SUM(A1)", "limit: 500 → 800", "olive")
    listed, text = command("effects", 72)
    assert json.loads(exported("json")) == listed["effects"]
    assert (listed["effects"][0]["attachment"]["after"]["limit"], "500 → 800" in text) == (800, True)
    for bad in ({"since": "x"}, {"outcome": "x"}, {"before": "x"}, {"since": "2026-02-01", "until": "2026-01-01"}):
        read("/effects/", 400, **bad)
    read("/effects/", 400, format="xls")

    erase_all()
    assert "The attachment is erased" in read(link).text
    assert "3 other effects could not be searched" in read("/effects/", q="72").text
    assert b"[erased]" in b"".join(operator.get("/effects/", {"format": "csv"}).streaming_content)


def test_undone_rolled_back_copied_and_stubbed_effects_are_told_apart(lab, read, found, monkeypatch):
    steps = (call("pay", invoice=name) for name in "AB")
    run = lab.run(*steps, tables=REFUND, tools={"pay": 'undo = "refund"'})
    lab.go_on(forking.fork(lab.actor, run.uid, step=1, stub_effects=True))
    lab.brain = lambda request: Answer("Done.")
    lab.go_on(forking.fork(lab.actor, run.uid, step=2))
    latest = rollback.preview(lab.actor, run.uid, step=0).effects[0]
    lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, undo=[latest.id]))

    assert found() == [("refund", "done", False), ("pay", "undone", True), ("pay", "done", True)]
    assert (found(outcome="stubbed"), len(found(outcome="rolled_back"))) == ([("pay", "stubbed", False)], 2)
    undoing, undone, standing = (read(link) for link in read("/effects/").links("/effect/"))
    assert "ordered this call in a rollback" in undoing.text
    assert "ordered this call" in read(undone.links("/effect/")[0]).text
    assert "the effect still stands" in standing.text

    monkeypatch.setattr(effects, "MAX_EXAMINED", 2)
    stopped = read("/effects/", q="A")
    assert "The search stopped after 2 effects" in stopped.text
    assert len(read("/effects/" + stopped.link(rel="next")).links("/effect/")) == 1


def test_a_subtasks_effect_leads_to_its_parent_and_the_schedule_behind_that(lab, read):
    tables = '[subtasks.payer]\ndescription = "Pays"\ninstructions = "instructions.md"\ntools = ["pay"]\nsteps = 1\n'
    run = lab.start(tables=tables)
    schedule = Schedule.objects.create(uid="s", workspace=run.workspace, name="nightly")
    ScheduledStart.objects.create(schedule=schedule, run=run, due_ms=0, last_due_ms=0, noted_ms=0, outcome="started")
    parent, child = script(call("delegate", subtask="payer", goal="Pay A.")), script(call("pay", invoice="A"))
    lab.brain = lambda request: (child if request["messages"][1]["content"].startswith("Pay A.") else parent)(request)
    lab.go_on(run)

    page = read(read("/effects/", person="cli").links("/effect/")[0])

    assert f"{run.uid} , which was started by the schedule nightly , for the command line" in page.text
    assert "The goal that the parent's model wrote" in page.text
    assert "Subtask payer" in read(page.links("/evidence/")[-1]).text


def test_a_call_in_doubt_says_so(lab, found):
    run_in_doubt(lab)
    assert found(outcome="in_doubt") == [("pay", "in_doubt", False)]
    assert found(outcome="under_way") == []
    stranger = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    assert list(Search(stranger, EffectFilter()).every()) == []
