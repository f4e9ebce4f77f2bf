"""Commenting on selected words, which needs a browser."""

import pytest
from playwright.sync_api import expect

from agentops.demo.standin import StandIn
from tests.support.agents import script, write_agent
from tests.support.browser import needs_chromium
from tests.support.reporting import REPORT, write

pytestmark = [pytest.mark.browser, needs_chromium]
SELECT_THE_LAST_ITEM = "getSelection().selectAllChildren(document.querySelector('.prose li:last-child'))"


def test_a_comment_is_anchored_on_the_selected_words(page, install, tmp_path):
    folder = write_agent(tmp_path / "clerk", tables=REPORT)
    with StandIn(script(write(0, Sales="- They **fell** 7% here\n- They **fell** 7%"))) as model:
        install.use_model(model)
        install.run("run", folder, "--goal", "Review it.", "--input", f"world={tmp_path}", code=1)
        page.goto(install.serve().link)
        page.get_by_role("link", name="Reports", exact=True).click()
        page.get_by_role("link", name="Operating review").click()
        page.wait_for_load_state()

        page.evaluate(SELECT_THE_LAST_ITEM)
        page.get_by_role("button", name="Comment on the selected words").click()
        page.get_by_label("Your comment").fill("Says who?")
        page.get_by_role("button", name="Add to my review").click()

        expect(page.locator(".remark.draft blockquote")).to_have_text("They fell 7%")
        text = "# Operating review\n\n## Sales\n\n- They **fell** 7% here\n- "
        assert install.query("SELECT start FROM runs_draftcomment") == [(len(text),)]
