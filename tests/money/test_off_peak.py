import random
from datetime import UTC, datetime, timedelta

import pytest

from access.errors import Conflict
from agentops.demo.standin import Answer
from compaction.prices import PEAK_PRICES, is_peak
from runs import actions
from runs.engine import leases, sweeper
from runs.engine.driver import drive
from runs.engine.foreground import drive_until_stopped
from runs.engine.session import Conduct
from runs.evaluating.running import advance
from runs.models import InboxItem, Run
from runs.money.budget_editing import set_budget
from runs.money.off_peak import closed_until
from runs.money.price_editing import add_holiday
from runs.money.waiting import set_off_peak
from runs.notifying.models import Delivery, Webhook
from runs.notifying.outbox import TOPICS
from runs.record import events as e
from runs.record.verify import verify_run
from runs.schedules import managing
from runs.views.listing import attention
from tests.engine import test_subtasks as subtasks
from tests.evaluating.test_running import plan, task_set
from tests.support.agents import budget, call, filler, write_agent
from tests.web.site import Page

HALF = PEAK_PRICES["deepseek-flash"][-1][1].halved()


def work():
    """What a server does, until nothing is due."""
    while due := sweeper.sweep():
        for uid in due:
            drive(leases.acquire(uid), Conduct())


def charges(lab, *runs):
    return [event.payload for run in runs for event in lab.events(run) if isinstance(event.payload, e.ModelCall)]


def test_requests_keep_clear_of_the_peak_and_the_wait_is_no_longer_than_it_must_be(admin):
    def is_safe(moment):
        return not any(is_peak(moment + timedelta(minutes=ahead)) for ahead in (-1, 0, 5, 10))

    dice = random.Random(8)
    for _ in range(2000):
        moment = datetime(2026, 12, 28, tzinfo=UTC) + timedelta(seconds=dice.randrange(9 * 86_400))
        until = closed_until(admin.workspace, moment)
        assert (until is None) == is_safe(moment)
        if until:
            assert (is_safe(until), is_safe(until - timedelta(seconds=1))) == (True, False)
            assert timedelta(0) < until - moment <= timedelta(hours=4, minutes=11)


def test_every_charge_is_at_half_price_and_the_wait_needs_nobody(lab, admin, clock, browser, agentops):
    def summary(request):
        # The policy goes on with another request, which must wait too.
        if not asked:
            clock.set("2027-01-04T05:51")
        asked.append(request)
        return Answer("Worked through the list.")

    asked = []
    Webhook.objects.create(uid="wh_1", workspace=admin.workspace, url="http://127.0.0.1/", topics=TOPICS)
    run = lab.start(*filler(11), top="off_peak = true", tables=budget(4000), summary=summary)

    for until in ("04:01", "10:01"):
        work()
        sent, run = len(lab.model.requests), lab.fresh(run)
        assert (run.status, run.cause, leases.holder(run)) == ("waiting", "off_peak", "nobody")
        page = Page(browser.get(f"/runs/{run.uid}/"))
        for shown in (page.text, agentops(f"show {run.uid}")):
            assert f"waits until 2027-01-04 {until} UTC" in shown
        home = attention(admin)
        assert (home.needing, [it.run for it in home.active], agentops("stopped --json")) == ([], [run], [])
        assert (InboxItem.objects.count(), Delivery.objects.count()) == (0, 0)
        with pytest.raises(Conflict, match="waits for off-peak hours"):
            actions.resume(admin, run.uid)
        clock.set(f"2027-01-04T{until[:2]}:00:30")
        work()
        assert len(lab.model.requests) == sent
        clock.set(f"2027-01-04T{until}")
    work()

    run, paid = lab.fresh(run), charges(lab, run)
    assert (run.status, verify_run(run), len(paid)) == ("completed", None, len(lab.model.requests))
    assert {type(one) for one in paid} == {e.ModelReplied, e.SummaryMade}
    assert ({one.price for one in paid}, run.cost_usd) == ({HALF}, sum(HALF.cost(one.usage) for one in paid))


def test_subtasks_inherit_it_and_a_foreground_driver_sits_out_the_peak_with_them(lab, admin, clock):
    def delegate(request):
        clock.set("2027-01-04T06:30")
        return subtasks.delegate("sales", "north")

    def on_wait(why):
        said.append((why, attention(admin).needing, len(lab.model.requests)))
        clock.set("2027-01-04T10:01")

    said = []
    clock.set("2027-01-04T05:00")
    run = subtasks.start(lab, delegate, children={"north": [call("look", what="n"), subtasks.result(lab)]})
    run = drive_until_stopped(set_off_peak(admin, run.uid, True), on_wait=on_wait)

    assert said == [("It works off-peak only, so it waits until 2027-01-04 10:01 UTC.", [], 1)]
    assert (run.status, {one.price for one in charges(lab, run, run.offspring.get())}) == ("completed", {HALF})
    with pytest.raises(Conflict, match="completed"):
        set_off_peak(admin, run.uid, False)


def test_turning_it_off_reaches_subtasks_and_a_new_holiday_ends_the_wait(lab, admin, clock, browser, api):
    def delegate(request):
        clock.set("2027-01-04T06:30")
        return subtasks.delegate("sales", "north")

    clock.set("2027-01-04T05:00")
    run = subtasks.start(lab, delegate, children={"north": [call("look", what="n"), subtasks.result(lab)]})
    api(f"PUT runs/{run.uid}/off-peak/", {"off_peak": True})
    work()
    text = Page(browser.get(f"/runs/{run.uid}/")).text
    assert ("needs a person" in text, "waits until 2027-01-04 10:01 UTC" in text) == (False, True)
    browser.post(f"/runs/{run.uid}/off-peak/", {"on": "false"})
    work()
    assert (lab.fresh(run).status, charges(lab, run)[-1].price.halved()) == ("completed", HALF)

    run = lab.start(top="off_peak = true")
    work()
    assert lab.fresh(run).cause == "off_peak"
    add_holiday(admin, "2027-01-04")
    work()
    assert (lab.fresh(run).status, charges(lab, run)[0].price) == ("completed", HALF)


def test_each_way_to_start_a_run_can_ask_for_it(lab, admin, clock, browser, api, agentops, monkeypatch):
    def latest():
        return api(f"GET runs/{Run.objects.latest('pk').uid}/")["off_peak"]

    naps = iter(["02:00", "02:00", "04:01"])
    monkeypatch.setattr("runs.engine.foreground._WATCH_SECONDS", 0)
    monkeypatch.setattr(
        "runs.engine.foreground.give_back_connection", lambda: clock.set(f"2027-01-04T{next(naps, '04:02')}")
    )
    start = f"run {write_agent(lab.folder)} --goal Go. --input world=w"
    assert agentops(f"{start} --off-peak --quiet").count("waits until 2027-01-04 04:01 UTC") == 1

    inputs = {"agent": "clerk", "goal": "Go.", "inputs": {"world": "w"}}
    for asked in (True, False):
        api("POST runs/", inputs | {"off_peak": asked})
        assert latest() is asked
        form = {"goal": "Go.", "endpoint": "default", "input.world": "w"} | ({"off_peak": "on"} if asked else {})
        assert (browser.post("/agents/clerk/start/", form).status_code, latest()) == (302, asked)
    agentops(f"off-peak {Run.objects.latest('pk').uid} on")
    assert latest() is True

    agentops("schedule create nightly --agent clerk --cron @daily --goal Go. --input world=w --off-peak")
    agentops("schedule edit nightly --zone Asia/Tokyo")
    agentops("schedule run nightly")
    assert (Run.objects.count(), latest()) == (6, True)
    assert "selected" in Page(browser.get("/schedules/nightly/edit/")).all("option", value="True")[0]
    form = {"cron": "@daily", "zone": "UTC", "goal": "Go.", "endpoint": "default", "overlap": "skip", "missed": "skip"}
    browser.post("/schedules/nightly/edit/", form | {"input.world": "w", "off_peak": "False"})
    assert managing.find_schedule(admin, "nightly").off_peak is False

    write_agent(lab.folder, top="off_peak = true")
    assert [agentops(f"{start} --detach --json {flag}")["off_peak"] for flag in ("", "--any-hour")] == [True, False]


def test_an_evaluation_does_not_wait_for_the_hour_but_does_for_a_budget(lab, admin, clock):
    evaluation = plan(lab, task_set(lab, top='policies = ["full"]'), top="off_peak = true")
    set_budget(admin, day_usd="0")
    assert (advance(evaluation).status, evaluation.cause) == ("stalled", "workspace_budget")
    set_budget(admin, day_usd="1")
    sweeper.sweep()
    assert advance(evaluation).status == "finished"
