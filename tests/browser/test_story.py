"""The flagship demo's story, played in Chromium by a finance owner and an operator, on the production stack."""

import re

import pytest
from playwright.sync_api import expect

from agentops.demo import story
from tests.support.agents import wait_until
from tests.support.browser import needs_chromium, watched_page

pytestmark = [pytest.mark.browser, needs_chromium]


def sign_in(page, stack, base, name, *options):
    link = re.search(r"/sign-in/\S+", stack.run("user", name, *options).stdout.decode())[0]
    page.goto(base + link)


def start(operator, base, month):
    operator.goto(f"{base}/agents/{story.AGENT}/start/")
    operator.get_by_role("textbox", name="Goal").fill("Write the operating review.")
    operator.get_by_role("combobox").select_option(month)
    operator.get_by_role("button", name="Start").click()
    expect(operator.locator("#run-situation")).to_contain_text("Waiting for people")
    return operator.url.split("/")[4]


def test_a_monthly_review_goes_from_data_to_an_accepted_and_published_report(stack, page, browser, tmp_path):
    stack.configure(TMPDIR=str(tmp_path), AGENTOPS_STAND_IN_SECONDS="0.0001")
    stack.up()
    stack.run("deploy", story.FOLDER)
    base, operator = stack.url, page
    sign_in(operator, stack, base, "ops", "--role", "operator")
    run = start(operator, base, story.FINISHED_MONTH)

    def waits_with(version):
        query = f"""SELECT 1 FROM runs_run r WHERE uid = '{run}' AND cause = 'open_items' AND {version} =
            (SELECT count(*) FROM runs_event WHERE run_id = r.id AND kind = 'deliverable')"""
        wait_until(lambda: stack.query(query), 60)

    with watched_page(browser) as owner:
        sign_in(owner, stack, base, "finance-owner", "--role", "reviewer", "--groups", story.OWNERS)
        owner.get_by_role("link", name="Inbox").first.click()
        owner.get_by_role("link", name=re.compile("currency")).click()
        expect(owner.locator("main")).not_to_contain_text(re.compile(r'tokens|\{"|ev_[a-z2-7]{12}'))
        finding = owner.locator("#F1")
        finding.locator("summary", has_text="Reject").click()
        finding.get_by_label("Why it is wrong").first.fill(story.REJECTION)
        finding.get_by_role("button", name="Reject this finding").click()
        waits_with(2)

        owner.reload()
        expect(owner.locator("#F5")).to_contain_text("two enterprise downgrades")
        expect(owner.locator("#F5")).to_contain_text(story.REJECTION)
        owner.get_by_role("link", name="Read the report").click()
        expect(owner.locator(".paper .prose .unsourced")).to_have_text("75 no source")
        owner.locator(".paper").get_by_role("link", name="$72,265").first.click()
        expect(owner).to_have_url(re.compile(r"/evidence/ev_\w+/\?range=\d+-\d+&via="))
        expect(owner.locator("main")).to_contain_text("Call largest_losses")
        expect(owner.locator("mark").first).to_be_in_viewport()
        owner.go_back()

        for words, comment in story.COMMENTS[:2]:
            passage = owner.locator(".passage", has_text=words[:25]).first
            passage.hover()
            passage.locator(".add-comment").click()
            owner.get_by_label("Your comment").fill(comment)
            owner.get_by_role("button", name="Add to my review").click()
            expect(owner.locator("#your-review")).to_contain_text(comment[:30])
        operator.goto("about:blank")
        owner.get_by_role("button", name="Send review with 2 comments").click()
        expect(owner.locator("#your-review .unsent")).to_have_count(0)
        owner.goto("about:blank")

        for name in ("web", "worker"):
            for process in stack.containers[name].values():
                process.kill()
        stack.up()
        waits_with(3)
        owner.goto(f"{base}/runs/{run}/report/")
        expect(owner.locator(".answers")).to_contain_text("What became of 2 comments")
        expect(owner.locator("aside")).to_contain_text("No number is without a source")
        owner.get_by_role("link", name="Edit the text").click()
        owner.locator("#text").fill(owner.locator("#text").input_value() + story.CAVEAT)
        owner.get_by_role("button", name="Save as a new version").click()
        owner.get_by_role("button", name="Accept version 4").click()
        with owner.expect_download() as download:
            owner.get_by_role("link", name="Download the report").click()
        exported = download.value.path().read_text()
        assert (story.CAVEAT[2:] in exported, story.REJECTION[:40] in exported, "<script" in exported) == (
            True,
            True,
            False,
        )

    assert not list(tmp_path.glob("agentops-demo-board-*/*.json"))
    operator.goto(f"{base}/runs/{run}/")
    operator.get_by_role("link", name="Review the call").click()
    operator.get_by_role("button", name="Approve as asked").click()
    operator.goto(f"{base}/runs/{run}/")
    expect(operator.locator("#run-status .status")).to_have_text("Completed")
    assert [path.name for path in tmp_path.glob("agentops-demo-board-*/*.json")] == ["2026-10.json"]
    assert stack.json("show", run)["compactions"] > 0

    following = start(operator, base, story.NEXT_MONTH)
    goal = stack.json("prompt", following, 1)["messages"][1]["content"]
    assert ("two enterprise downgrades" in goal, story.REJECTION in goal) == (True, True)
    stack.run("verify")
