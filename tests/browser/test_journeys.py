"""What people do, in Chromium, against `agentops serve`."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from agentops.demo.standin import StandIn
from tests.support.agents import call, script, wait_until, write_agent
from tests.support.browser import needs_chromium

pytestmark = [pytest.mark.browser, needs_chromium]


def rows(page):
    """The numbers of the events that have a row."""
    listed = page.locator("#rows li").evaluate_all("rows => rows.map(row => row.dataset.events)")
    return sorted(int(seq) for events in listed for seq in events.split())


def has_no_gaps(numbers):
    return numbers == list(range(numbers[0], numbers[-1] + 1))


def status(page):
    return page.locator("#run-status .status")


def test_the_demo_grows_live_and_a_late_step_leads_to_its_original(page, install):
    sockets = []
    page.route_web_socket(re.compile("/live/"), lambda socket: sockets.append((socket, socket.connect_to_server())))
    server = install.serve("--demo", AGENTOPS_STAND_IN_SECONDS="0.06")
    ((audit,),) = install.query("SELECT uid FROM runs_run WHERE agent_name = 'invoice-audit'")
    page.goto(f"{server.link.partition('?')[0]}?next=/runs/{audit}/")
    page.evaluate("window.neverReloaded = true")
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#run-status")).to_contain_text("stand-in model")
    # The audit, which is the first run, begins once the operating review has been played.
    wait_until(lambda: install.statuses()[0] != "queued", 60)
    expect(page.locator(f'[data-events~="{rows(page)[-1] + 40}"]')).to_be_attached()

    # While someone reads further up, rows are added and nothing moves, also across a broken connection.
    page.locator("#rows").evaluate("rows => rows.scrollTo(0, 40)")
    expect(page.locator("#follow")).to_be_visible()
    before = rows(page)
    for end in sockets[0]:
        end.close()
    expect(page.locator(f'[data-events~="{before[-1] + 25}"]')).to_be_attached()
    assert (len(sockets), rows(page)[0], page.locator("#rows").evaluate("rows => rows.scrollTop")) == (2, before[0], 40)
    assert has_no_gaps(rows(page))
    expect(page.locator("#follow")).to_have_text(re.compile(r"^\d+ new$"))

    page.locator("#follow").click()
    expect(status(page)).to_have_text("Completed")
    expect(page.locator(".row.done")).to_be_in_viewport()
    expect(page.locator("#inspector")).to_contain_text("Final answer")
    # The first rows may be parallel calls, of which one has gone with both its events.
    assert has_no_gaps(rows(page)[20:])
    assert page.locator("#rows li").count() <= 120 < rows(page)[-1]
    expect(page.locator("#rows")).not_to_contain_text("no result")

    late = page.locator(".row.result", has_text="trimmed").last
    seq = int(late.get_attribute("data-events").split()[-1])
    late.click()
    expect(page.locator("#inspector")).to_contain_text("What entered the prompt")
    shown = page.locator("#rows li:visible a").evaluate_all("links => links.map(a => +a.pathname.split('/')[4])")
    for key, chosen in (("k", shown[shown.index(seq) - 1]), ("j", seq)):
        page.keyboard.press(key)
        expect(page).to_have_url(re.compile(f"/events/{chosen}/$"))
        expect(page.locator("#inspector .bar")).to_contain_text(f"event {chosen}")
    assert page.evaluate("window.neverReloaded")

    page.get_by_role("link", name="Open the original output").click()
    original = install.run("evidence", page.url.split("/")[-2]).stdout
    hidden = original.decode().splitlines()[90]
    page.get_by_label("Find").fill(hidden)
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text(hidden)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == original

    page.get_by_role("link", name=f"event {seq}").click()
    page.get_by_label("Go to step").fill("60")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="What the model saw").click()
    expect(page.get_by_text("Exactly what was sent")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    views = [page.url.partition("steps/")[0] + view for view in ("", "context/", "context/?view=table", "memory/")]
    for url in (page.url, *views, server.url, f"{server.url}/agents/invoice-audit/"):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url
    assert not re.search("Traceback|Warning", server.output)


def test_a_run_whose_worker_was_killed_is_resumed_and_its_call_settled(page, install, tmp_path):
    world = tmp_path / "world"
    world.mkdir()
    (world / "gate").touch()
    folder = write_agent(tmp_path / "clerk")
    with StandIn(script(call("look", what="ledger"), call("pay", invoice="A-17"), call("look", what="after"))) as model:
        install.use_model(model)
        # A long lease, so that the person is quicker than the sweeper.
        install.env["AGENTOPS_LEASE_SECONDS"] = "600"
        page.goto(install.serve().link)
        worker = install.spawn("run", folder, "--goal", "Pay A-17.", "--input", f"world={world}")
        wait_until((world / "pay").exists)
        page.reload()
        page.get_by_role("link", name="Pay A-17.").click()
        expect(status(page)).to_have_text("Running")

        worker.kill()
        (world / "gate").unlink()
        expect(status(page)).to_have_text("Worker gone")
        page.get_by_role("link", name="Resume…").click()
        page.get_by_role("button", name="Resume the run").click()
        expect(page.locator(".doubt")).to_contain_text('"invoice": "A-17"')
        page.get_by_label("Yes, it happened").check()
        page.get_by_label("Note").fill("The bank shows it.")
        page.get_by_role("button", name="Settle the call").click()
        expect(status(page)).to_have_text("Completed")
    expect(page.locator("#rows")).to_contain_text("The bank shows it.")
    assert (world / "pay").read_text() == "A-17\n"


def test_calls_are_edited_approved_and_rejected_from_the_inbox(page, install, tmp_path):
    folder = write_agent(tmp_path / "clerk", tools={"pay": 'approval = { preview = "Pay {amount} for {invoice}" }'})
    with StandIn(script([call("pay", invoice=invoice, amount=1200) for invoice in "ABCD"])) as model:
        install.use_model(model)
        page.goto(install.serve().link)
        run = install.json("run", folder, "--goal", "Pay them.", "--input", f"world={tmp_path}", code=1)
        run_page = f"{page.url}runs/{run['id']}/"
        page.goto(run_page)
        page.get_by_role("link", name="Review the call").click()
        page.get_by_text("Change the arguments").click()
        page.get_by_label("Arguments, as JSON").fill('{"invoice": "A2", "amount": 120}')
        page.get_by_role("button", name="Approve with these").click()

        page.get_by_label("Choose: Pay 1200 for C").check()
        page.get_by_role("button", name="Approve the ticked calls").click()
        page.get_by_role("link", name="Pay 1200 for D").click()
        page.get_by_role("button", name="Approve as asked").click()
        page.get_by_role("link", name="Pay 1200 for B").click()
        page.get_by_label("Reason").fill("Paid by hand.")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("main")).to_contain_text("Nothing waits for approval")
        page.goto(run_page)
        expect(status(page)).to_have_text("Completed")
    assert (tmp_path / "pay").read_text() == "A2\nC\nD\n"


def test_a_compaction_is_previewed_triggered_and_corrected(page, install, tmp_path):
    folder = write_agent(tmp_path / "clerk", tables="[context]\nbudget_tokens = 16000\n[limits]\nsteps = 6")
    looks = (call("look", what=f"table{number}", lines=25) for number in range(8))

    def resume_until(steps):
        page.get_by_role("link", name="Resume…").click()
        page.get_by_label("Step limit").fill(str(steps))
        page.get_by_role("button", name="Resume the run").click()
        expect(page.locator("#run-totals")).to_contain_text(f"{steps} of {steps} allowed")
        expect(status(page)).to_have_text("Halted")

    with StandIn(script(*looks, summary="Paid INV-90210.")) as model:
        install.use_model(model)
        install.run("run", folder, "--goal", "Read the tables.", "--input", f"world={tmp_path}", code=1)
        page.goto(install.serve().link)
        page.get_by_role("link", name="Read the tables.").first.click()
        page.get_by_role("link", name="Context", exact=True).click()
        page.get_by_role("link", name="Preview a compaction").click()
        expect(page.locator(".fates tr", has_text="Step 2 look")).to_contain_text("summarised")
        page.get_by_role("button", name="Compact before the next step").click()
        resume_until(7)

        page.locator(".row.compaction").click()
        expect(page.locator("#inspector mark")).to_have_text("INV-90210")
        page.get_by_role("button", name="Restore Step 2 look").click()
        expect(page.locator(".fates tr", has_text="Step 2 look")).to_contain_text("restored")
        page.get_by_text("Fix the summary").click()
        page.get_by_label("Your summary").fill("Nothing was paid.")
        page.get_by_role("button", name="Save the correction").click()
        expect(page.locator(".flash")).to_contain_text("The agent sees it at its next step")
        resume_until(8)

    page.get_by_role("link", name="Context", exact=True).click()
    page.locator(".by-kind [data-item]").last.click()
    page.get_by_role("link", name="What the model saw").click()
    expect(page.get_by_text("Exactly what was sent")).to_be_visible()
    expect(page.locator(".messages .new", has_text="A person restored this")).to_contain_text("table1 row 24")
    expect(page.locator(".messages .new", has_text="[Correction]")).to_contain_text("Nothing was paid.")


def test_starting_steering_and_uploading(page, install, tmp_path):
    answer = threading.Event()
    brain = script()
    with StandIn(lambda request: answer.wait(60) and brain(request)) as model:
        install.use_model(model)
        server = install.serve()
        install.run("deploy", write_agent(tmp_path / "clerk"))
        page.goto(server.link)
        page.get_by_role("link", name="Start a run").first.click()
        page.get_by_role("link", name="Start a run of clerk").click()
        page.get_by_label("Goal", exact=True).fill("Close <b>July</b>.")
        page.get_by_label("world").fill("somewhere")
        page.get_by_role("button", name="Start the run").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Close <b>July</b>.")
        expect(status(page)).to_have_text("Running")

        # Someone else pauses the run while a reason is being typed here.
        page.get_by_text("Cancel…").click()
        page.get_by_label("Reason").fill("Wrong month")
        other = page.context.new_page()
        other.goto(page.url)
        other.get_by_text("Pause…").click()
        other.get_by_role("button", name="Pause the run").click()
        expect(status(page)).to_have_text("Paused")
        expect(page.locator("#held-back")).to_be_visible()
        expect(page.get_by_label("Reason")).to_have_value("Wrong month")
        page.get_by_role("button", name="Cancel the run").click()
        expect(status(other)).to_have_text("Cancelled")
        expect(other.locator("#run-situation")).to_contain_text("Wrong month")
        answer.set()

    (tmp_path / "chat.json").write_text(
        json.dumps([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}])
    )
    (tmp_path / "broken.json").write_text("{nope")
    page.get_by_role("link", name="Import").click()
    page.get_by_label("Transcript files").set_input_files([tmp_path / "chat.json", tmp_path / "broken.json"])
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_label("Results")).to_contain_text("broken.json:")
    page.get_by_role("link", name="chat.json").click()
    expect(status(page)).to_have_text("Imported")
    expect(page.locator("#rows")).to_contain_text("Hello.")
    assert not re.search("Traceback|Warning", server.output)
