"""Resuming, rolling back and forking, in Chromium, against `agentops serve`."""

import pytest
from playwright.sync_api import expect

from agentops.demo.standin import StandIn
from tests.support.agents import REFUND, call, script, write_agent
from tests.support.browser import needs_chromium

pytestmark = [pytest.mark.browser, needs_chromium]


def test_a_run_is_resumed_forked_compared_and_rolled_back(page, install, tmp_path):
    folder = write_agent(tmp_path / "clerk", tables=f"[limits]\nsteps = 2\n{REFUND}", tools={"pay": 'undo = "refund"'})
    status = page.locator("#run-status .status")

    def pay(request):
        return call("pay", invoice="B-9" if request["messages"][1]["content"].startswith("Pay B-9") else "A-17")

    milestone = call("milestone", done=["Read the ledger"], remaining=["Pay the invoice"])
    with StandIn(script(call("look", what="ledger"), milestone, pay, call("look", what="after"))) as model:
        install.use_model(model)
        install.run("run", folder, "--goal", "Pay A-17.", "--input", f"world={tmp_path}", code=1)
        page.goto(install.serve().link)
        page.get_by_role("link", name="Pay A-17.").click()
        origin = page.url

        page.get_by_role("link", name="Resume…").click()
        expect(page.locator("main")).to_contain_text("Pay the invoice")
        page.get_by_label("Step limit").fill("4")
        page.get_by_label("Note for the agent").fill("Mind the cents.")
        page.get_by_role("button", name="Resume the run").click()
        expect(page.locator("#run-totals")).to_contain_text("4 of 4 allowed")
        expect(status).to_have_text("Halted")
        expect(page.locator("#rows")).to_contain_text("Mind the cents.")

        page.locator(".row.milestone").click()
        page.get_by_role("link", name="Fork from here").click()
        page.get_by_label("Goal").fill("Pay B-9.")
        page.get_by_label("Step limit").fill("9")
        page.get_by_label("Stub effects").check()
        page.get_by_role("button", name="Start the fork").click()
        expect(status).to_have_text("Completed")
        expect(page.locator("#run-status")).to_contain_text("effects stubbed")
        page.get_by_role("link", name="Compare with its origin").click()
        expect(page.locator("main")).to_contain_text("They first differ at step 3: calls differ")
        expect(page.locator("#step-3 > div")).to_contain_text(["paid A-17", "stubbed"])
        compared = page.url

        watcher = page.context.new_page()
        watcher.goto(origin)
        page.goto(origin)
        page.get_by_text("More…").click()
        page.get_by_role("link", name="Roll back…").click()
        page.get_by_label("After step").fill("2")
        page.get_by_role("button", name="Preview").click()
        page.get_by_label('Undo it by calling refund {"invoice": "A-17"}').check()
        page.get_by_label("Reason").fill("Wrong invoice.")
        page.get_by_role("button", name="Roll back").click()
        # A page that was open all along dims the rows that it already had.
        expect(watcher.locator(".row.result.abandoned", has_text="paid A-17")).to_be_visible()
        expect(watcher.locator(".row.result", has_text="refunded A-17")).to_contain_text("ordered by a person")
        expect(status).to_have_text("Paused")
    assert [(tmp_path / name).read_text() for name in ("pay", "refund")] == ["A-17\n"] * 2

    page.set_viewport_size({"width": 360, "height": 700})
    for url in (compared, *(origin + view for view in ("resume/", "rollback/?step=1", "fork/", "fork/?step=1"))):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url
