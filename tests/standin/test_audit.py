import csv
from collections import Counter
from decimal import Decimal
from functools import cache

import pytest

from compaction.tokens import estimate
from tests.standin.loop import Loop, load_agent


@cache
def truth(month):
    """Checks every line at its sources, without the matcher: the total billed, and each overbilled row."""
    _, tools = load_agent("invoice-audit")
    total, overbilled = 0, []
    for row in csv.DictReader(tools["export_invoice_lines"](month).splitlines()):
        receipt = tools["get_deliveries"](row["order"])
        owed = sum(delivery["quantity"] for delivery in receipt["deliveries"]) - receipt["already_paid_for"]
        payable = owed * Decimal(tools["get_contract_price"](row["sku"], row["date"])["unit_price"])
        total += Decimal(row["amount"])
        if excess := Decimal(row["amount"]) - payable:
            overbilled.append((row["line"], row["supplier"], excess))
    return total, overbilled


@pytest.fixture
def audit(serve):
    def loop(month="2026-11", replacing=None, **options):
        schemas, functions = load_agent("invoice-audit")
        return Loop(serve()[1], schemas, functions | (replacing or {}), inputs={"month": month}, **options)

    return loop


def assert_right(report, month):
    total, overbilled = truth(month)
    assert f"**EUR {sum(excess for *_, excess in overbilled):,.2f} was overbilled**, of EUR {total:,.2f}" in report
    rows = [row.strip("| ").split(" | ") for row in report.splitlines() if row.startswith("| ")]
    listed = {(row[0], row[1], row[3]) for row in rows if "/" in row[0]}
    assert listed == {(line, supplier, f"{excess:,.2f}") for line, supplier, excess in overbilled}
    assert "incomplete" not in report


@pytest.mark.parametrize(("month", "compact_every"), [("2026-11", 1), ("2027-01", 7), ("2024-02", None)])
def test_the_report_and_the_claims_are_right_however_often_history_is_summarised(audit, month, compact_every):
    loop = audit(month, compact_every=compact_every)
    report = loop.run()
    assert_right(report, month)
    owed = Counter()
    for _, supplier, excess in truth(month)[1]:
        owed[supplier] += excess
    claims = [(claim["supplier"], Decimal(claim["amount"])) for claim in loop.calls_to("request_credit_note")]
    assert claims == list(owed.items())
    assert "expected a decimal amount, got '1.284,50'" in report
    assert 70 <= len(loop.steps) + 1 <= 90
    assert any(len(step) > 1 for step in loop.steps)
    assert loop.calls_to("read_evidence")
    assert all(20_000 <= len(text) <= 200_000 for text in loop.evidence.values())
    assert all(estimate(summary) < 800 for summary in loop.summaries)


def test_whole_results_need_no_look_ups(audit):
    loop = audit(previews=False)
    assert_right(loop.run(), "2026-11")
    assert not loop.calls_to("read_evidence")


def test_a_lost_summary_is_really_forgotten(audit):
    loop = audit(compact_every=6, edit_summary=lambda summary: "")
    with pytest.raises(AssertionError, match="no answer"):
        loop.run(max_steps=14)
    assert len(loop.calls_to("list_suppliers")) == 3


def test_a_summary_cut_short_costs_steps_but_not_correctness(audit):
    loop = audit(compact_every=10)
    loop.edit_summary = lambda summary: summary[:-150] if len(loop.summaries) == 5 else summary
    assert_right(loop.run(), "2026-11")
    assert len(loop.calls_to("list_suppliers")) == 2


def test_a_bad_month_ends_with_the_tools_error(audit):
    report = audit("November").run()
    assert "incomplete" in report
    assert "month must look like 2026-11, not 'November'" in report


def test_a_tool_that_stays_down_ends_with_an_incomplete_report(audit):
    def down(sku, day):
        raise ConnectionError("contracts are offline")

    report = audit(replacing={"get_contract_price": down}, compact_every=1).run()
    assert "incomplete" in report
    assert "contracts are offline" in report
