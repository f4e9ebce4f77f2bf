"""The demo agent and its script, through the real engine."""

import csv
import json
import re
import shutil
from collections import Counter
from decimal import Decimal
from functools import cache

import pytest

from agentops.demo.seed import GOAL
from agentops.demo.standin import Answer
from agentops.demo.standin.brains import demo_brain
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.foreground import drive_until_stopped
from runs.record import events as e
from tests.standin.loop import AGENTS, load_agent
from tests.support.agents import is_summary_request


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


class Audit:
    def __init__(self, lab, month="2026-11", context=None, more_tools="", summaries=True):
        folder = shutil.copytree(AGENTS / "invoice-audit", lab.world / "invoice-audit")
        manifest, tools = folder / "agent.toml", folder / "tools.py"
        if context:
            manifest.write_text(re.sub(r"budget_tokens = \d+", context, manifest.read_text()))
        tools.write_text(tools.read_text() + more_tools)
        self.lab, self.calls, self._summaries = lab, [], summaries
        lab.brain = self._brain
        deploy(lab.actor, read_folder(folder))
        self.run = drive_until_stopped(actions.start_run(lab.actor, "invoice-audit", GOAL, {"month": month}))
        assert self.run.status == "completed", lab.why(self.run)
        self.report = json.loads(lab.text(self.events(e.ModelReplied)[-1].evidence))["content"]

    def _brain(self, request):
        if is_summary_request(request) and not self._summaries:
            return Answer("")
        answer = demo_brain(request)
        self.calls += answer.calls
        return answer

    def events(self, kind):
        return self.lab.events(self.run, kind.KIND)

    def calls_to(self, name):
        return [call.arguments for call in self.calls if call.name == name]


def assert_right(report, month):
    total, overbilled = truth(month)
    assert f"**EUR {sum(excess for *_, excess in overbilled):,.2f} was overbilled**, of EUR {total:,.2f}" in report
    rows = [row.strip("| ").split(" | ") for row in report.splitlines() if row.startswith("| ")]
    listed = {(row[0], row[1], row[3]) for row in rows if "/" in row[0]}
    assert listed == {(line, supplier, f"{excess:,.2f}") for line, supplier, excess in overbilled}
    assert "incomplete" not in report


@pytest.mark.parametrize("summaries", [True, False], ids=["summarised", "empty summaries"])
@pytest.mark.parametrize("month", ["2026-11", "2027-01", "2024-02"])
def test_the_report_and_the_claims_are_right_whatever_the_summaries_hold(lab, month, summaries):
    audit = Audit(lab, month, summaries=summaries)

    assert_right(audit.report, month)
    owed = Counter()
    for _, supplier, excess in truth(month)[1]:
        owed[supplier] += excess
    claims = [(claim["supplier"], Decimal(claim["amount"])) for claim in audit.calls_to("request_credit_note")]
    assert claims == list(owed.items())
    assert len(re.findall(r"CR-\d+", audit.report)) == len(owed)
    assert re.search(r"expected a decimal amount, got '1.284,50'`. Tell edi@", audit.report)
    assert 60 <= audit.run.steps <= 110
    assert audit.run.compactions >= 3
    assert not audit.events(e.Drifted)
    assert Counter(event.payload.outcome for event in audit.events(e.ToolResult)).keys() == {"ok", "failed"}


def test_the_demo_uses_its_memory_and_keeps_the_cache_warm(lab):
    audit = Audit(lab)

    assert audit.run.cached_tokens / audit.run.input_tokens > 0.9
    assert [note["kind"] for note in audit.calls_to("note")] == ["pin", "why_not"]
    assert {key for read in audit.calls_to("read_evidence") for key in read} == {"ref", "lines", "path"}
    assert (len(audit.calls_to("search")), len(audit.calls_to("load_guide"))) == (15, 1)
    prompts = [json.loads(body)["messages"] for body in lab.step_requests()]
    warned = {step for step, prompt in enumerate(prompts[:-1], 1) if prompt[-1]["content"].startswith("[Notice]")}
    assert warned
    assert warned <= {event.step for event in audit.events(e.MilestoneReached)}
    summaries = audit.events(e.SummaryMade)
    assert not any(event.payload.unsupported for event in summaries)
    totals = [total for event in summaries for total in re.findall(r"posted [\d.]+", lab.text(event.evidence))]
    assert len(set(totals)) == len(totals) > 5


def test_milestones_that_gave_way_are_looked_up_for_the_report(lab):
    audit = Audit(lab, context="budget_tokens = 6000", summaries=False)

    assert audit.calls_to("read_ledger")
    assert_right(audit.report, "2026-11")


def test_whole_results_need_no_look_ups(lab):
    audit = Audit(lab, context='policy = "full"\nbudget_tokens = 400000')

    assert_right(audit.report, "2026-11")
    assert not audit.calls_to("read_evidence") + audit.calls_to("search")


def test_a_bad_month_ends_with_the_tools_error(lab):
    report = Audit(lab, "November").report

    assert "incomplete" in report
    assert "month must look like 2026-11, not 'November'" in report


def test_a_tool_that_stays_down_ends_with_an_incomplete_report(lab):
    down = '''
def get_contract_price(sku: str, day: str) -> str:
    """The agreed price."""
    raise ConnectionError("contracts are offline")
'''
    report = Audit(lab, more_tools=down).report

    assert "incomplete" in report
    assert "contracts are offline" in report
