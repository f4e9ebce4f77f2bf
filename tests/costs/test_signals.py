import re
from decimal import Decimal

from access.models import AuditEntry
from runs import actions, curating
from runs.clock import now_ms
from runs.insights.costs import counting
from runs.insights.costs.levers import levers
from runs.insights.costs.profiles import profile_of
from runs.insights.costs.reports import CostFilter
from runs.insights.costs.signals import SIGNALS, profiled
from runs.models import InboxItem
from runs.review import approvals, deliverables
from tests.costs.test_accounting import reread, rows_of
from tests.support.agents import budget, call, filler
from tests.support.reporting import FIRST, Desk


def bars(admin, name):
    counting.catch_up(admin.workspace)
    return {bar.label: bar for bar in SIGNALS[name].bars(profiled(admin, CostFilter()))}


def values(admin, name):
    return {label: bar.value for label, bar in bars(admin, name).items()}


def test_a_runaway_tool_tops_the_levers_and_its_estimate_is_near_what_trimming_then_saves(lab, admin, read):
    def run_with(lines, goal):
        steps = [call("write", path="a"), call("look", what=goal, lines=lines), *filler(4, lines=1)]
        return lab.run(*steps, goal=goal, tables='[context]\npolicy = "full"')

    run_with(1, "Warm")
    wild = run_with(900, "One")
    volume = bars(admin, "tool_output")["clerk · look"]
    assert (volume.readings[0].run, volume.readings[0].seq) == (wild, lab.events(wild, "tool_result")[1].seq)
    assert (volume.value < 1000, volume.p95 > 25_000) == (True, True)
    assert bars(admin, "task_cost")["clerk"].p95 == wild.cost_usd
    best = levers(profiled(admin, CostFilter()))[0]
    assert (best.title, [reading.run for reading in best.readings]) == ("Trim the output of look", [wild])

    link = read("/signals/").links("/signals/levers/")[0]
    assert f"/runs/{wild.uid}/events/{volume.readings[0].seq}/" in read(link).links()
    really = wild.cost_usd - run_with(60, "Two").cost_usd
    assert Decimal("0.85") < best.saving_usd / really < Decimal("1.15")


def test_repeats_reloads_corrections_and_failed_resumes_lead_to_their_events(lab, admin, read):
    big = call("look", what="big", lines=900)
    run = lab.run(
        big, reread, big, call("write", path="/srv/a"), *filler(11), tables=f"{budget(5000)}[limits]\nsteps = 13"
    )
    curating.correct_summary(admin, run.uid, lab.events(run, "summary")[0].seq, "It read the big table.")
    lab.model.inject("402")
    assert lab.resume(run, steps=30).cause == "no_balance"
    run = lab.resume(run)
    assert run.status == "completed"

    assert values(admin, "repeated_reads") == {"clerk · look": 1}
    assert values(admin, "corrections") == {"clerk · summary corrected": 1}
    assert values(admin, "tool_retries") == {"clerk · look": 0, "clerk · read_evidence": 0, "clerk · write": 1}
    assert values(admin, "retries") == {"clerk": 1}
    assert list(values(admin, "reload_latency")) == ["read_evidence"]
    (failed,) = bars(admin, "failed_resumes").values()
    assert (failed.value, failed.readings[0].seq) == (1, lab.events(run, "run_stopped")[1].seq)
    peak = max(event.payload.usage.input_tokens for event in lab.events(run, "model_reply"))
    assert values(admin, "context_size") == {"clerk · stage 1": peak}
    page = read("/signals/")
    assert "Failed resumes in 2 resumes" in page.text
    for link in page.links("/signals/")[1:]:
        assert read(link).links(run.uid), link


def test_decisions_that_went_stale_count_only_after_a_restart(lab, admin, monkeypatch):
    def note(request):
        return call("note", kind="constraint", text="INV-7 is due.", ref=lab.events(run, "tool_result")[0].evidence)

    tools = {"look": "fresh_minutes = 30", "pay": "approval = true"}
    run = lab.run(call("look", what="INV-7"), call("pay", invoice="INV-7"), note, tools=tools)
    approvals.approve(admin, run.uid, InboxItem.objects.get().seq)
    actions.pause(admin, run.uid)
    assert values(admin, "stale_decisions") == {}
    monkeypatch.setattr("runs.operating.freshness.now_ms", lambda: now_ms() + 3_600_000)
    assert lab.resume(run).status == "completed"
    # The payment that was approved on the old result, and the note that cites it.
    assert values(admin, "stale_decisions") == {"On outdated evidence": 2}


def test_steps_that_only_repeat_earlier_ones_after_a_restart_are_work_redone(lab):
    looks = filler(3, lines=1)
    run = lab.run(*looks, *looks[:2], call("look", what="new"), looks[2], tables="[limits]\nsteps = 3")
    run = lab.resume(run, steps=20)
    again = lab.events(run, "model_reply")[3:5]
    assert profile_of(run).amounts["redone"] == sum(event.payload.cost_usd for event in again)


def test_an_accepted_deliverable_bears_the_cost_of_runs_that_gave_none(lab, admin):
    desk = Desk(lab)
    wasted = desk.start(desk.nrr(), month="2026-06")
    assert values(admin, "deliverable_cost") == {}
    desk.start(desk.nrr(), desk.tickets(), FIRST)
    deliverables.accept(admin, desk.run.uid, 1)
    assert values(admin, "deliverable_cost") == {"clerk": wasted.cost_usd + lab.fresh(desk.run).cost_usd}


def test_the_pages_filter_page_export_and_refuse(lab, admin, read, operator, monkeypatch):
    runs = [lab.run(*filler(steps, lines=1), goal=f"<b>Month {steps}") for steps in (1, 4)]
    monkeypatch.setattr("agentops.web.pages.costs.PAGE_ROWS", 1)
    page = read("/costs/", by="run")
    assert ("nothing was charged" in page.text, page.table()[0][0]) == (True, "<b>Month 4")
    assert read("/costs/" + page.link(rel="next")).table()[0][0] == "<b>Month 1"
    assert "Nothing was spent" in read("/costs/", book="real").text
    assert "is after the last" in read("/costs/", 400, since="2026-02-01", until="2026-01-01").text
    for bad in ({"by": "moon"}, {"since": "x"}, {"format": "xls"}, {"agent": "\x07"}):
        read("/costs/", 400, **bad)
    read("/signals/nothing/", 404)
    lines = rows_of(operator.get("/costs/", {"by": "run", "format": "csv"}).streaming_content)
    assert {line["run"]: Decimal(line["cost_usd"]) for line in lines} == {run.uid: run.cost_usd for run in runs}
    assert AuditEntry.objects.filter(action__startswith="export", subject__contains="costs").count() == 1


def test_the_commands_agree_with_the_run(install):
    install.run("init", "tickets")
    run = install.json("run", "tickets", "--goal", "Sum up.", "--stand-in")
    (day,) = install.json("costs")
    assert (day["cost_usd"], day["book"]) == (run["cost_usd"], "stand_in")
    assert re.search(rb"^1 model_reply +\$0\.", install.run("costs", run["id"]).stdout, re.MULTILINE)
    assert rows_of([install.run("costs", "--by", "agent", "--csv").stdout])[0]["agent"] == "tickets"
    assert f"(worst: {run['id']})" in install.run("signals").stdout.decode()
