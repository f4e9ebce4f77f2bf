"""What a request is charged, from the wire to the run and the budget."""

from decimal import Decimal

import pytest

from runs.engine.foreground import drive_until_stopped
from runs.money.budget_editing import set_budget
from runs.money.budgets import standing
from runs.money.price_editing import save_price
from runs.operating.forking import fork
from tests.support.agents import call
from tests.web.site import Page

HELLO = [{"role": "user", "content": "Hello"}]


def ask(door, name, stream=False, model="deepseek-flash"):
    headers = {"X-AgentOps-Run": name}
    answer = door.client.chat.completions.create(model=model, messages=HELLO, stream=stream, extra_headers=headers)
    return list(answer)


def test_cached_tokens_cost_the_same_whichever_field_reports_them_and_however_they_come(lab, admin, door, monkeypatch):
    save_price(admin, "deepseek-flash", "2026-01-01", ("0.003625", "0.435", "0.87"), "same")
    set_budget(admin, month_usd="5")
    fields = [
        {"prompt_cache_hit_tokens": 21_600, "prompt_cache_miss_tokens": 14_500},
        {"prompt_tokens_details": {"cached_tokens": 21_600}},
    ]
    for number, cached in enumerate(fields):
        reported = {"prompt_tokens": 36_100, "completion_tokens": 1200, **cached}
        monkeypatch.setattr("agentops.demo.standin.service.usage", lambda reported=reported, **_: reported)
        lab.run()
        ask(door, f"whole {number}")
        ask(door, f"streamed {number}", stream=True)

    assert [run.cost_usd for run in door.runs_after(4)] == [Decimal("0.0074298")] * 6
    assert standing(admin.workspace)[0].spent_usd == 6 * Decimal("0.0074298")


def test_the_steps_before_a_fork_are_charged_once(lab, admin):
    set_budget(admin, month_usd="5")
    origin = lab.run(*(call("raw", hex=f"{number:04x}") for number in range(42)))
    forked = drive_until_stopped(fork(admin, origin.uid, step=40))

    costs = [event.payload.cost_usd for event in lab.events(forked, "model_reply")]
    assert (forked.status, len(costs), forked.cost_usd) == ("completed", 43, sum(costs[40:]))
    assert len(lab.model.requests) == 43 + 3
    assert standing(admin.workspace)[0].spent_usd == origin.cost_usd + forked.cost_usd


@pytest.mark.parametrize("budget_comes", ["before", "after"])
def test_a_model_with_no_price_is_unpriced_and_never_free(
    lab, admin, door, agentops, browser, monkeypatch, budget_comes
):
    monkeypatch.setattr("runs.money.prices.ALIASES", {"deepseek-flash": "unlisted"})
    set_budget(admin, day_usd="1" if budget_comes == "before" else "")
    lab.run()
    ask(door, "hello")
    runs = door.runs_after(1)
    set_budget(admin, day_usd="1")

    for run in runs:
        assert agentops(f"show {run.uid} --json")["cost_usd"] is None
        for shown in (agentops(f"show {run.uid}"), Page(browser.get(f"/runs/{run.uid}/")).text):
            assert ("unpriced" in shown, "$0.00" in shown) == (True, False)
    assert "Without 2 requests to models that have no price" in Page(browser.get("/admin/budgets/")).text
