import json
from decimal import Decimal

import openai
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.actors import Actor
from access.models import Role, Workspace
from runs import actions
from runs.engine import sweeper
from runs.ingest.importing import import_transcript
from runs.models import Run
from runs.money.budget_editing import set_budget
from runs.money.budgets import standing
from runs.money.price_editing import save_price
from runs.notifying.models import Delivery, Webhook
from runs.notifying.outbox import TOPICS
from runs.record.verify import verify_run
from tests.engine import test_subtasks as subtasks
from tests.money.test_charges import ask
from tests.money.test_off_peak import work
from tests.support.agents import budget, call, filler, script, write_agent
from tests.web.site import Page, client_for


@pytest.fixture
def dimes(admin, monkeypatch):
    """Each request costs ten cents."""
    save_price(admin, "deepseek-flash", "2026-01-01", ("0", "0", "100"), "same")
    reported = {"prompt_tokens": 100, "completion_tokens": 1000}
    monkeypatch.setattr("agentops.demo.standin.service.usage", lambda **_: reported)


def told():
    bodies = [json.loads(body) for body in Delivery.objects.order_by("pk").values_list("body", flat=True)]
    return [(it["type"], it["data"]["spent_usd"]) for it in bodies if it["type"].startswith("budget.")]


def test_each_charge_counts_once_whether_the_budget_came_before_or_after(lab, admin, door, clock):
    def spend():
        children = {"north": [call("look", what="n"), subtasks.result(lab)]}
        steps = subtasks.delegate("sales", "north"), *filler(9)
        run = subtasks.start(lab, *steps, children=children, tables=budget(4000))
        lab.model.inject("leaked-markup", "503")
        run = lab.go_on(run)
        assert (run.status, run.compactions > 0, len(lab.events(run, "model_fault"))) == ("completed", True, 2)
        return run.cost_usd

    def spent():
        return [one.spent_usd for one in standing(admin.workspace)]

    clock.set("2026-12-31T12:00")
    lab.run()
    clock.set("2027-01-04T12:00")
    earlier = spend()
    clock.set("2027-01-05T12:00")
    today = lab.run().cost_usd
    ask(door, "hello")
    today += door.runs_after(1)[-1].cost_usd

    def import_one(goal):
        reply = {"role": "assistant", "content": "Hi", "model": "deepseek-flash", "usage": {"prompt_tokens": 10**6}}
        content = json.dumps([{"role": "user", "content": goal}, reply]).encode()
        assert import_transcript(admin, "a.json", content).run.cost_usd > 0

    import_one("before")
    set_budget(admin, day_usd="5", month_usd="50")
    assert spent() == [today, earlier + today]

    import_one("after")
    today += spend()
    assert spent() == [today, earlier + today]
    set_budget(admin, day_usd="", month_usd="")
    today += lab.run().cost_usd
    set_budget(admin, month_usd="50")
    assert spent() == [earlier + today] == [standing(admin.workspace)[0].stand_in_usd]


def test_it_warns_once_then_stops_runs_and_the_gateway_until_it_is_raised_or_the_day_turns(
    lab, admin, door, clock, dimes, agentops
):
    Webhook.objects.create(uid="wh_1", workspace=admin.workspace, url="http://127.0.0.1/", topics=TOPICS)
    reviewer, lab.brain = client_for(admin, "rita", Role.REVIEWER), script(*filler(6, lines=1))
    agentops("budget --day-usd 0.4 --month-usd 100 --warn-percent 50")
    assert not Page(reviewer.get("/")).all("aside", **{"aria-label": "Budget"})

    said = agentops(f"run {write_agent(lab.folder)} --goal Go. --input world={lab.world}", 1)

    run = Run.objects.get()
    assert (run.status, run.cause, run.steps, run.cost_usd) == ("waiting", "workspace_budget", 4, Decimal("0.4"))
    assert (said.count("Warning: The workspace"), "50% of its budget of $0.40" in said) == (1, True)
    assert "until an admin raises it, or until 2027-01-05 00:00 UTC" in said
    assert "`agentops budget` shows and raises it" in said
    assert told() == [("budget.warning", 0.2), ("budget.reached", 0.4)]
    assert "has reached its budget of $0.40. Runs wait" in Page(reviewer.get("/")).text
    with pytest.raises(openai.APIStatusError, match=r"402.*has reached its budget"):
        ask(door, "hello")
    work()
    agentops(f"resume {run.uid}", 1)
    assert (len(lab.model.requests), len(told())) == (4, 2)

    agentops("budget --day-usd 0.5")
    assert agentops(f"resume {run.uid} --json", 1)["steps"] == 5
    clock.set("2027-01-05T00:00")
    work()
    assert (lab.fresh(run).status, verify_run(lab.fresh(run))) == ("completed", None)
    ask(door, "hello")
    door.runs_after(1)
    assert told()[2:] == [("budget.warning", 0.4), ("budget.reached", 0.5), ("budget.warning", 0.3)]


def test_a_new_budget_stops_a_run_under_way_and_runs_go_on_a_few_at_a_time(lab, admin, dimes, clock):
    def limit(request):
        set_budget(Actor(Workspace.objects.get(), Role.ADMIN, "cli"), month_usd="0.15")
        return call("look", what="b")

    first = lab.run(call("look", what="a"), limit, call("look", what="c"))
    assert (first.cause, first.cost_usd, "until 2027-02-01" in lab.why(first)) == (
        "workspace_budget",
        Decimal("0.2"),
        True,
    )
    for _ in range(6):
        actions.start_run(admin, "clerk", "Go.", {"world": "w"})
    work()
    set_budget(admin, month_usd="")
    assert ([len(sweeper.sweep()) for _ in range(3)], len(lab.model.requests)) == ([5, 7, 7], 2)


def test_without_a_budget_a_step_makes_no_query_about_money(lab, admin):
    def queries(run):
        with CaptureQueriesContext(connection) as made:
            assert lab.go_on(run).status == "completed"
        return [query["sql"] for query in made]

    save_price(admin, "deepseek-flash", "", ("1", "1", "1"))
    short, long = (queries(lab.start(*filler(steps, lines=1))) for steps in (1, 3))
    for word in ("spentday", "budgetalert", '"money"'):
        assert sum(word in sql for sql in long) == sum(word in sql for sql in short)
    set_budget(admin, day_usd="5")
    assert sum("spentday" in sql for sql in queries(lab.start(*filler(3, lines=1)))) >= 4


def test_page_command_and_api_set_the_same_budgets(admin, browser, api, agentops):
    assert "No budget is set" in Page(browser.get("/admin/budgets/")).text
    form = {"verb": "budget", "day_usd": "$7.50", "month_usd": "", "warn_percent": "90%"}
    assert "Today: $0.0000 of $7.50" in Page(browser.post("/admin/budgets/", form, follow=True)).text
    refused = Page(browser.post("/admin/budgets/", form | {"day_usd": "", "warn_percent": "0"}), 400)
    assert ("whole percentage" in refused.text, refused.all("input", name="day_usd")[0]["value"]) == (True, "")
    assert "an amount in dollars" in agentops("budget --month-usd -1", 1)

    shown = agentops("budget --month-usd 100 --json")
    assert (shown["day_usd"], shown["month_usd"], shown["warn_percent"], shown) == (7.5, 100, 90, api("GET budget/"))
    assert api("PUT budget/", {"day_usd": None, "month_usd": 0})["standing"][0]["state"] == "reached"
    assert "no budget for a day, no budget for a month" in agentops("budget --month-usd none")

    browser.post("/admin/budgets/", {"verb": "limits", "daily_usd": "20", "run_usd": ""})
    assert "A day: $20. A run: $2." in agentops("gateway --run-usd 2")
    assert "$20 a day, and $2 a run" in Page(browser.get("/admin/gateway/")).text
