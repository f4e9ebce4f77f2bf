"""Every page, reached by following links: axe in light and dark, and the width of a phone.

With TEST_SCREENSHOTS set to a folder, each page is saved there to be looked at.
"""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.urls import Resolver404, resolve

from agentops.api.endpoints import ENDPOINTS
from agentops.demo.standin import StandIn
from agentops.web import urls
from tests.support.agents import REFUND, call, script, wait_until, write_agent
from tests.support.browser import needs_chromium
from tests.support.sizes import THOROUGH
from tests.web.routes import route_names

pytestmark = [pytest.mark.browser, needs_chromium]
DESK, PHONE = {"width": 1360, "height": 900}, {"width": 360, "height": 740}
# These only take a form, send a file, or lead on.
NOT_PAGES = {
    *("messages-download", "traces", "admin", "prometheus"),
    *("start-check", "accept-check", "off-peak"),
    *("audit-export", "seal", "bundle"),
    *("join", "sso", "sso-callback", "switch-workspace"),
    *("health", "ready", "sign-in-link", "sign-out", "jump", "lift", "promote-version"),
    *("download", "prompt-download", "event-prompt-download", "report-download", "checkpoint-download"),
    *("pause", "cancel", "rerun", "settle", "tell", "retire", "allow", "pin", "unpin", "promote", "restore", "correct"),
    *("pause-schedule", "resume-schedule", "run-schedule", "delete-schedule", "add-note", "strip"),
    *("lower-deliverable", "api-schema", "api-missing", *(f"api.{one.name}" for one in ENDPOINTS)),
}
# Contrast takes axe the longest. These pages have the most of the stylesheet's colours.
COLOURFUL = {"home", "run", "review", "report", "open-report", "exported-report", "event-epoch", "costs", "evaluation"}
VIOLATIONS = """async options => (await axe.run(document, {...options, resultTypes: ['violations']})).violations
    .map(found => `${found.id}: ${found.nodes.slice(0, 3).map(node => node.target).join(' | ')}`)"""


class Inspector:
    def __init__(self, page):
        self.page, self.seen, self.faults = page, set(), []

    def inspect(self, url, name):
        page = self.page
        page.set_viewport_size(DESK)
        page.emulate_media(color_scheme="light")
        page.goto(url)
        self.seen.add(name)
        links = page.locator("a[href]").evaluate_all(
            "links => links.map(a => new URL(a.getAttribute('href'), location).href)"
        )
        page.evaluate(AXE_SCRIPT)
        in_colour = THOROUGH or name in COLOURFUL
        found = page.evaluate(VIOLATIONS, {"rules": {"color-contrast": {"enabled": in_colour}}})
        self.save(name)
        page.emulate_media(color_scheme="dark", reduced_motion="reduce")
        page.set_viewport_size(PHONE)
        if in_colour:
            found += [f"dark, {one}" for one in page.evaluate(VIOLATIONS, {"runOnly": ["color-contrast"]})]
        if (width := page.evaluate("document.documentElement.scrollWidth")) > PHONE["width"]:
            found.append(f"{width} pixels wide on a phone")
        self.save(f"{name}-phone")
        self.faults += [f"{name}: {fault}" for fault in found]
        return links

    def save(self, name):
        if folder := os.environ.get("TEST_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))

    def follow(self, *links):
        """One page of each route that has not been seen."""
        waiting, host = list(links), urlsplit(links[0]).netloc
        while waiting:
            url = urlsplit(link := waiting.pop(0))
            with suppress(Resolver404):
                if url.netloc == host and (name := resolve(url.path).url_name) not in {*self.seen, *NOT_PAGES}:
                    waiting += self.inspect(link, name)


def test_no_page_has_a_violation_or_overflows_a_phone(browser, install, tmp_path):
    install.env |= {"TMPDIR": str(tmp_path), "AGENTOPS_STAND_IN_SECONDS": "0.0001"}
    tools, given = {"pay": 'undo = "refund"\napproval = { when = "amount > 50" }'}, ("--input", f"world={tmp_path}")
    steps = [
        call("pay", invoice="A"),
        [call("ask", kind="exception", text="No order"), call("pay", invoice="B", amount=99)],
    ]
    with StandIn(script(*steps)) as model:
        install.use_model(model)
        install.run("deploy", write_agent(tmp_path / "clerk"))
        folder = write_agent(tmp_path / "clerk", tables=REFUND + "[inbox]\nask = true", tools=tools)
        clerk = install.json("run", folder, "--goal", "Pay them.", *given, code=1)["id"]
        fork = install.json("fork", clerk, "--step", 1, "--stub-effects", code=1)["id"]
        task = (
            f'name = "t"\ngoal = "Pay."\ninputs = {{world = "{tmp_path}"}}\nchecks = [{{kind = "cites", text = "A"}}]'
        )
        (tmp_path / "tasks.toml").write_text(f'name = "n"\nagent = "clerk"\nspend_usd = 1\n[[tasks]]\n{task}')
        install.run("eval", "tasks.toml", "--repeats", 1, code=1)
        install.run("watch", "set", "tasks.toml")
        install.run("watch", "run", "clerk", code=4)
    install.run("schedule", "create", "monthly", "--agent", "clerk", "--cron", "0 6 1 * *", "--goal", "Pay.", *given)
    install.run("hold", "--tool", "refund", "--reason", "The bank is closed")
    install.run("erase", "--text", "No order", "--reason", "Request 12")
    install.run("labels", "raise", clerk, "confidential", "--reason", "Payments")
    hook = install.json("webhook", "add", "http://127.0.0.1/", AGENTOPS_WEBHOOK_NETWORKS="127.0.0.1")["id"]
    install.run("webhook", "pause", hook)
    install.run("webhook", "send", hook)
    server = install.serve("--demo")
    query = "SELECT uid FROM runs_run WHERE agent_name = 'operating-review' AND subtask = '' AND status = '{}'"
    ((october,),) = wait_until(lambda: install.query(query.format("completed")), 90)
    ((november,),) = wait_until(lambda: install.query(query.format("waiting") + " AND cause = 'open_items'"), 90)
    wait_until(lambda: "running" not in install.statuses() and "queued" not in install.statuses(), 90)
    base, events = server.url, install.json("events", october)
    at = {event["kind"]: f"{base}/runs/{october}/events/{event['seq']}/" for event in events}

    with browser.new_context() as context:
        inspector = Inspector(context.new_page())
        inspector.inspect(f"{base}/sign-in/", "sign-in")
        inspector.page.goto(server.link)
        inspector.follow(
            *(f"{base}/runs/{october}/{page}" for page in ("", "report/", "why/?step=9&fact=currency")),
            *(f"{base}/runs/{november}/{page}" for page in ("review/", "report/edit/", "compact/")),
            *(f"{base}/runs/{clerk}/{page}" for page in ("rollback/?step=0", "resume/", "drill/", "revise/")),
            *(f"{base}/runs/{fork}/compare/?with={clerk}", f"{base}/search/?q=downgrade", f"{base}/stopped/"),
            *(at["tool_call"], at["tool_call"] + "origins/", at["summary"] + "prompt/", f"{base}/agents/clerk/"),
            *(f"{base}/agents/operating-review/metrics/", f"{base}/runs/{october}/steps/9/prompt/", base + "/"),
            *(f"{base}/agents/clerk/{page}" for page in ("versions/1/", "compare/?old=1&new=2")),
        )
        for kind in ("model_reply", "tool_result", "epoch", "finding", "subtask_ended"):
            inspector.inspect(at[kind], f"event-{kind}")
        for name, path in {"open-report": f"/runs/{november}/report/", "not-found": "/runs/run_nothing/"}.items():
            inspector.inspect(base + path, name)
        exported = tmp_path / "report.html"
        exported.write_bytes(context.request.get(f"{base}/runs/{october}/report/download/").body())
        inspector.inspect(exported.as_uri(), "exported-report")

    assert not inspector.faults, "\n".join(inspector.faults)
    assert ({*route_names(urls.urlpatterns)} - NOT_PAGES | COLOURFUL) - inspector.seen == set()
