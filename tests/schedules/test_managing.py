from dataclasses import replace

import pytest

from access.errors import BadInput, Conflict, NotFound
from runs.operating import holds
from runs.schedules import managing
from runs.schedules.models import Schedule
from runs.schedules.plans import plan_of


def test_a_plan_is_checked_against_the_agent_when_it_is_saved(office):
    office.deploy('[inputs.day]\ntype = "date"\n[inputs.month]\nchoices = ["2030-01"]\nrequired = false')
    day = {"day": "today"}
    for plan, message in [
        ({}, "'day' is required"),
        ({"computed": {"day": "previous_month"}}, "'day' cannot be previous_month: it must be a date"),
        ({"computed": {"day": "yesteday"}}, "Did you mean 'yesterday'"),
        ({"computed": {"dya": "today"}}, "has no input 'dya'"),
        ({"computed": day, "inputs": {"day": "2030-01-01"}}, "both fixed and computed"),
        ({"computed": day | {"month": "previous_month"}, "cron": "@monthly"}, "not '2030-02'"),
        ({"computed": day, "endpoint": "other"}, "no endpoint 'other'"),
        ({"computed": day, "overlap": "never"}, "no rule for overlap"),
        ({"computed": day, "goal": " "}, "goal is empty"),
        ({"computed": day, "goal": "a\0"}, "not text"),
        ({"computed": day, "goal": "a" * 20_001}, "the most is 20,000"),
        ({"computed": day, "name": "Month end"}, "cannot be a schedule's name"),
    ]:
        with pytest.raises(BadInput, match=message):
            office.create(**plan)
    assert not Schedule.objects.exists()


def test_each_change_is_audited_once_however_often_it_is_sent(office):
    actor, plan = office.actor, plan_of(office.create())
    office.create(cron="0  * * * *")
    with pytest.raises(Conflict, match="already a schedule close"):
        office.create(cron="@daily")
    for change in (
        lambda: managing.edit(actor, "close", replace(plan, cron="@daily"), "Less often.", revision=1),
        lambda: managing.pause(actor, "close", "Holiday."),
        lambda: managing.run_now(actor, "close", "Once more."),
        lambda: managing.resume(actor, "close", "Back."),
        lambda: managing.delete(actor, "close", "Done."),
    ):
        change()
        change()
    assert list(managing.changes(actor, "close").reverse().values_list("action", "subject", "reason")) == [
        ("schedule.created", "close", ""),
        ("schedule.edited", "close: cron", "Less often."),
        ("schedule.paused", "close", "Holiday."),
        ("schedule.run", "close", "Once more."),
        ("schedule.resumed", "close", "Back."),
        ("schedule.deleted", "close", "Done."),
    ]
    assert len(office.runs()) == 1
    with pytest.raises(NotFound):
        managing.delete(actor, "clos")


def test_an_edit_takes_effect_from_now_and_never_undoes_a_newer_one(office):
    plan = plan_of(office.create())
    managing.edit(office.actor, "close", replace(plan, cron="0 2 * * *"), revision=1)
    with pytest.raises(Conflict, match="changed after you opened it"):
        managing.edit(office.actor, "close", replace(plan, goal="Other."), revision=1)
    office.tick("01:00", "02:00")
    assert office.history() == [(2, "started", 1)]


def test_a_pause_drops_what_waits_and_is_not_made_up(office):
    office.create(overlap="wait", missed="all")
    office.tick("01:00", "02:00")
    managing.pause(office.actor, "close")
    office.end_runs()
    office.tick("05:30")
    managing.resume(office.actor, "close")
    office.tick("05:31", "06:00")
    assert office.history() == [(1, "started", 1), (2, "skipped", 1), (6, "started", 1)]


def test_run_now_follows_holds_and_overlap_and_computes_for_a_chosen_time(office):
    actor = office.actor
    office.create(computed={"month": "previous_month"})
    holds.place(actor, "Freeze.")
    with pytest.raises(Conflict, match="the workspace is held"):
        managing.run_now(actor, "close")
    holds.lift(actor)
    first = managing.run_now(actor, "close", as_of="2028-03-01", key="k")
    assert "2028-02" in office.opening(first.run)
    with pytest.raises(Conflict, match=f"{first.run.uid} had not ended"):
        managing.run_now(actor, "close")
    office.end_runs()
    office.tick("00:50")
    assert managing.run_now(actor, "close", as_of="2028-03-01", key="k") == first
    assert managing.run_now(actor, "close").run != first.run
