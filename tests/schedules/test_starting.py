import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from access.accounts import set_member
from access.actors import actor_for
from access.models import Role
from runs import actions
from runs.operating import holds
from runs.schedules import deciding, managing, showing, starting
from runs.schedules.models import Schedule
from runs.schedules.plans import plan_of
from tests.schedules.conftest import ms


def test_a_late_start_gets_the_inputs_of_its_scheduled_time(office):
    office.create(cron="0 0 1 * *", zone="Asia/Tokyo", computed={"month": "previous_month"}, inputs={"limit": "777"})
    office.tick("2030-01-31 14:59")
    assert not office.runs()
    office.tick("2030-02-28 10:00", "2030-02-28 10:01")
    (run,) = office.runs()
    assert all(text in office.opening(run) for text in ("Close the books.", "2030-01", "777"))
    assert showing.history(Schedule.objects.get())[0].why == "Missed while no worker was running. Made up."


def test_overlap_skip_wait_and_allow(office):
    for rule in ("skip", "wait", "allow"):
        office.create(rule, overlap=rule)
    office.tick("01:00", "02:00", "03:00")
    assert office.history("skip") == [(1, "started", 1), (2, "skipped", 2)]
    assert office.reasons("skip")[1].endswith("had not ended.")
    assert office.history("wait") == [(1, "started", 1), (2, "waiting", 1), (3, "waiting", 1)]
    assert office.history("allow") == [(hour, "started", 1) for hour in (1, 2, 3)]
    office.end_runs()
    office.tick("03:30", "03:31")
    assert office.history("wait") == [(1, "started", 1), (2, "started", 1), (3, "waiting", 1)]
    office.tick("04:00")
    assert office.history("skip")[-1] == (4, "started", 1)


@pytest.mark.parametrize("cause", ["no worker was running", "the agent clerk was held"])
def test_missed_times_follow_their_rule(office, cause):
    for rule in ("skip", "latest", "all"):
        office.create(rule, missed=rule)
    if "held" in cause:
        holds.place(office.actor, "Freeze.", agent="clerk")
        office.tick("01:00", "02:00", "03:00")
        assert not office.runs()
        holds.lift(office.actor, agent="clerk")
    office.tick("03:30", "03:31")
    assert office.history("skip") == [(1, "skipped", 3)]
    assert office.history("latest") == [(1, "skipped", 2), (3, "started", 1)]
    assert office.history("all") == [(1, "started", 1), (2, "waiting", 1), (3, "waiting", 1)]
    assert set(office.reasons("latest")) == {f"Missed while {cause}."}
    office.tick("04:00")
    assert office.history("all")[-1] == (4, "waiting", 1)


def test_a_time_noticed_within_five_minutes_is_on_time(office):
    office.create()
    office.tick("03:04")
    assert office.history() == [(1, "skipped", 2), (3, "started", 1)]


def test_a_long_outage_is_caught_up_within_bounds_and_every_time_is_accounted_for(office, monkeypatch):
    monkeypatch.setattr(deciding, "MAX_TIMES_A_TICK", 100)
    office.create(missed="all")
    office.tick(*["2030-01-11 00:30"] * 4)
    history = office.history()
    assert sum(times for _, _, times in history) == 240
    assert [hour for hour, outcome, _ in history if outcome != "skipped"] == list(range(216, 241))
    office.tick("2030-01-11 01:00", "2030-01-11 02:00")
    assert [outcome for _, outcome, _ in office.history()].count("waiting") == deciding.MAX_WAITING
    assert len(office.runs()) == 1


def test_old_history_is_dropped_but_not_a_run_that_still_goes(office, monkeypatch):
    monkeypatch.setattr(deciding, "MAX_HISTORY", 1)
    office.create(overlap="allow")
    office.tick("01:00", "02:00")
    actions.cancel(office.actor, office.runs()[1].uid)
    office.tick("03:00")
    assert office.history() == [(1, "started", 1), (3, "started", 1)]


def test_workers_that_tick_at_once_start_one_run_a_time(office):
    office.create(overlap="allow")
    together = threading.Barrier(4)

    def work(_):
        try:
            for hour in (1, 2, 3):
                together.wait(20)
                starting.tick(ms(f"2030-01-01 0{hour}:00"))
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (len(office.runs()), office.history()) == (3, [(hour, "started", 1) for hour in (1, 2, 3)])


def test_a_run_made_just_before_a_crash_is_found_though_it_would_now_be_refused(office, monkeypatch):
    office.create()
    start_run = actions.start_run
    with monkeypatch.context() as patch:
        patch.setattr(actions, "start_run", lambda *given, **named: start_run(*given, **named) and 1 / 0)
        office.tick("01:00")
    assert office.history() == [(1, "starting", 1)]
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    office.tick("01:01")
    assert (len(office.runs()), office.history()) == (1, [(1, "started", 1)])


def test_the_owners_authority_is_checked_at_each_start(office):
    schedule = office.create(actor=actor_for(set_member(office.actor, "olive", Role.OPERATOR)), overlap="allow")
    office.tick("01:00")
    set_member(office.actor, "olive", Role.REVIEWER)
    office.tick("02:00")
    assert office.reasons()[1] == showing.trouble(schedule)
    assert "olive is no longer an operator" in office.reasons()[1]
    managing.edit(office.actor, "close", plan_of(schedule))
    office.tick("03:00")
    assert office.history() == [(1, "started", 1), (2, "failed", 1), (3, "started", 1)]


def test_a_schedule_that_cannot_start_says_why_and_stops_no_other(office):
    office.create("broken")
    office.create("stale", inputs={"limit": 3})
    office.create()
    Schedule.objects.filter(name="broken").update(zone="Mars/Olympus")
    office.deploy("")
    office.tick("01:00")
    assert office.reasons("stale") == ["clerk has no input 'limit'. It takes none."]
    assert (office.history(), office.runs()[0].agent_version) == ([(1, "started", 1)], 2)
