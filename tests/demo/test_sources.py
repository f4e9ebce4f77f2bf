"""The generated sources, checked against each other from their rows alone."""

import csv
import io
import sys
from importlib import import_module
from statistics import median

import pytest

from agentops.demo.story import FOLDER


@pytest.fixture(scope="module")
def rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        modules = [import_module(name) for name in ("finance", "crm", "helpdesk", "warehouse")]
    for file in FOLDER.glob("*.py"):
        sys.modules.pop(file.stem, None)
    tools = {name: value for module in modules for name, value in vars(module).items()}
    return lambda tool, *arguments: list(csv.DictReader(io.TextIOWrapper(tools[tool](*arguments))))


def test_retention_fell_on_two_enterprise_downgrades_and_currency_is_a_small_part(rows):
    start, end = ({row["customer"]: row for row in rows("subscriptions", month)} for month in ("2026-09", "2026-10"))
    old = rows("exchange_rates", "2026-09")[-1]
    rates = {"USD": 1, "EUR": float(old["eur_usd"]), "GBP": float(old["gbp_usd"])}
    kept = [row for customer, row in end.items() if customer in start]
    constant = {row["customer"]: int(row["seats"]) * int(row["seat_price"]) * rates[row["currency"]] for row in kept}
    opening, closing = (sum(int(row["mrr_usd"]) for row in some) for some in (start.values(), kept))
    currency = closing - sum(map(round, constant.values()))
    losses = sorted((round(constant.get(key, 0)) - int(row["mrr_usd"]), key) for key, row in start.items())
    downgrades = losses[0][0] + losses[1][0]

    assert (round(closing / opening * 100, 1), currency, downgrades) == (98.1, -16_679, -72_265)
    assert closing - currency < opening < closing - downgrades
    bridge = rows("revenue_bridge", "2026-10")[-1]
    assert (int(bridge["opening_mrr"]), int(bridge["currency_effect"])) == (opening, currency)
    assert [(int(row["loss_usd"]), row["customer"]) for row in rows("largest_losses", "2026-10")] == losses[:8]
    changes = {row["customer"]: (row["segment"], row["change"]) for row in rows("contract_changes", "2026-10")}
    assert [changes[customer] for _, customer in losses[:2]] == [("Enterprise", "downgrade")] * 2


@pytest.mark.parametrize("month", ["2026-07", "2026-10", "2026-11"])
def test_the_sources_agree(rows, month):
    *_, previous, bridge = rows("revenue_bridge", month)
    seats = {row["customer"]: int(row["seats"]) for row in rows("subscriptions", month)}
    expected = {row["customer"]: int(row["seats"]) for row in rows("subscriptions", previous["month"])}
    for change in rows("contract_changes", month):
        assert expected.get(change["customer"], 0) == int(change["seats_before"])
        expected[change["customer"]] = int(change["seats_after"])
    tickets, summary = rows("tickets", month), rows("ticket_summary", month)[-1]

    assert {customer: number for customer, number in expected.items() if number} == seats
    assert {row["customer"]: int(row["licensed"]) for row in rows("usage_by_customer", month)} == seats
    assert sum(map(int, list(bridge.values())[1:7])) == int(bridge["closing_mrr"])
    assert (bridge["opening_mrr"], int(bridge["customers"])) == (previous["closing_mrr"], len(seats))
    assert int(rows("usage_summary", month)[-1]["licensed_seats"]) == sum(seats.values())
    assert {ticket["customer"] for ticket in tickets} <= seats.keys()
    assert float(summary["median_response_hours"]) == round(median(float(t["response_hours"]) for t in tickets), 1)
