import json

from agentops.demo.standin import Answer
from agentops.web.markdown import render_markdown
from evidence.models import Blob, Evidence
from runs.engine.foreground import drive_until_stopped
from runs.views.browsing import PAGE_EVENTS
from tests.support.agents import call, is_summary_request
from tests.web.site import Page, chat, compacted_run, event_page, exchange, imported


def long_chat(admin, steps):
    turns = [turn for step in range(steps) for turn in exchange(f"result {step + 1}.", id=f"c{step}")]
    return imported(admin, {"role": "user", "content": "Go."}, *turns)


def test_rows_tell_the_story(lab, read):
    run = lab.run(call("look", what="ledger"), call("look", what="missing"))
    text = read(f"/runs/{run.uid}/").text
    for told in ("Close the books.", "Step 1", 'look what="ledger"', "ledger row 0", "look failed", "no such table"):
        assert told in text
    assert "stand-in model" in text


def test_pages_cover_every_event_and_a_step_can_be_reached(admin, read):
    run = long_chat(admin, 50)
    page, seen = read(f"/runs/{run.uid}/"), set()
    while True:
        events = [int(seq) for row in page.all("li") for seq in row.get("data-events", "").split()]
        # The call at either edge is shown whole.
        assert PAGE_EVENTS <= len(events) <= PAGE_EVENTS + 2
        seen.update(events)
        if not (later := page.link(id="page-later")):
            break
        page = read(later)
    assert seen == set(range(1, run.head_seq + 1))
    assert read(page.link(id="page-first")).rows[0] == 1
    assert "Step 37" in read(f"/runs/{run.uid}/steps/", step=37).text
    assert "has no step 51" in read(f"/runs/{run.uid}/steps/", 404, step=51).text


def test_htmx_gets_only_the_inspector(admin, operator):
    response = operator.get(f"/runs/{chat(admin).uid}/events/4/", headers={"HX-Request": "true"})
    assert "Step 1" in Page(response).text
    assert not Page(response).rows
    assert "HX-Request" in response["Vary"]


def test_a_reply_shows_its_usage_and_leads_to_its_result_and_the_original(lab, read):
    run = lab.run(call("look", what="big", lines=5000), call("nonesuch", text="one\ntwo"))
    reply, (result, refusal) = lab.events(run, "model_reply")[0], lab.events(run, "tool_result")
    page = read(f"/runs/{run.uid}/events/{reply.seq}/")
    assert "Thinking about step 1." in page.text
    assert f"Input {reply.payload.usage.input_tokens:,}" in page.text
    assert page.link(**{"class": "end"}) == f"/runs/{run.uid}/events/{result.seq}/"

    page = read(f"/runs/{run.uid}/events/{result.seq}/")
    assert "What entered the prompt trimmed" in page.text
    assert page.link(**{"data-shortcut": "o"}) == f"/evidence/{result.evidence}/"
    assert "big row 4999" in read(page.links("?range=")[-1]).text
    assert "text:\n  one\n  two" in read(f"/runs/{run.uid}/events/{refusal.seq}/").html


def test_what_the_model_saw_downloads_as_it_was_sent(lab, operator, read):
    run = compacted_run(lab)
    for step, sent in enumerate(lab.step_requests(), 1):
        at = f"/runs/{run.uid}/steps/{step}/prompt/"
        page = read(at)
        assert "Exactly what was sent" in page.text
        assert len(page.all("span", **{"class": "role"})) == len(json.loads(sent)["messages"])
        assert operator.get(f"{at}download/").getvalue() == sent
    assert "2 new since the step before" in read(f"/runs/{run.uid}/steps/2/prompt/").text
    after = lab.events(run, "epoch")[1].step + 1
    assert "A compaction rewrote this prompt" in read(f"/runs/{run.uid}/steps/{after}/prompt/").text

    at = f"/runs/{run.uid}/events/{lab.events(run, 'summary')[0].seq}/prompt/"
    assert "[Summary request]" in read(at).text
    asked = next(request.body for request in lab.model.requests if is_summary_request(json.loads(request.body)))
    assert operator.get(f"{at}download/").getvalue() == asked


def test_a_prompt_that_cannot_be_rebuilt_says_why(lab, read):
    run = lab.run(call("look", what="a"))
    result = Evidence.objects.filter(ref=lab.events(run, "tool_result")[0].evidence)
    Blob.objects.filter(pk=result.get().blob_id).update(frames=b"junk")
    assert "cannot be rebuilt" in read(f"/runs/{run.uid}/steps/2/prompt/").text
    assert "[damaged]" in read(f"/runs/{run.uid}/").text
    result.update(blob=None, salt=None)
    assert "Not what was sent" in read(f"/runs/{run.uid}/steps/2/prompt/").text
    assert "[erased]" in read(f"/runs/{run.uid}/").text


def test_a_long_prompt_is_paged_without_gaps(lab, read):
    native = lab.run(*(call("look", what=f"t{number}") for number in range(20)))
    for run, step, messages in ((native, 21, 42), (long_chat(lab.actor, 50), 50, 99)):
        at, query, seen = f"/runs/{run.uid}/steps/{step}/prompt/", "", []
        while query is not None:
            page = read(at + query)
            seen += [item["id"] for item in page.all("li")]
            query = page.link(rel="next")
        assert len(seen) == len(set(seen)) == messages


def test_an_imported_run_marks_what_its_file_lacks(admin, read):
    run = imported(admin, {"role": "assistant", "content": "Hello."}, name="odd.json")
    page = read(f"/runs/{run.uid}/")
    for told in ("Tokens estimated", "Cost unpriced", "none reported", "holds no task", "Source file odd.json"):
        assert told in page.text
    assert "$" not in page.text
    assert not page.posts_to
    assert "Reconstructed." in read(f"/runs/{run.uid}/steps/1/prompt/").text


def test_a_reply_too_long_to_read_whole_shows_its_start(admin, read):
    run = chat(admin, said='Start "here" é😀\n' * 40_000)
    page = read(f"/runs/{run.uid}/events/4/")
    assert 'Said Start "here" é😀' in page.text
    assert "too long to show whole" in page.text


def test_the_final_answer_is_rendered(lab, read):
    run = lab.start()
    lab.brain = lambda request: Answer("# Report\n\n| a |\n|--:|\n| **1** |")
    html = read(f"/runs/{drive_until_stopped(run).uid}/").html
    assert "<h4>Report</h4>" in html
    assert '<td class="align-right"><strong>1</strong></td>' in html


def test_markdown_fetches_nothing_and_stays_small():
    html = render_markdown("![x](https://example.invalid/a.png) <b>x</b> [a](/sign-out/) [b](data:text/html,x)")
    assert html.count("<a ") == html.count("noreferrer") == 1
    assert "<img" not in html
    assert "<b>" not in html
    assert render_markdown("|a" * 100 + "\n" + "|-" * 100 + "\n|" * 100) is None


def test_a_ledger_answer_from_another_run_links_into_it(lab, read):
    tools = {"pay": 'key = ["invoice"]\nunique = "agent"'}
    first, second = (lab.run(call("pay", invoice="A-17"), tools=tools) for _ in range(2))
    page = read(event_page(second, lab.events(second, "tool_result")[0]))
    assert page.links(first.uid) == [event_page(first, lab.events(first, "tool_result")[0])]


def test_drift_and_a_check_say_what_happened(lab, read):
    look = call("look", what="ledger")
    done = call("milestone", done=["Read the ledger"], remaining=[])
    tools = {"pay": 'check = "tools.py:was_paid"'}
    run = lab.run(look, done, look, call("pay", invoice="unsure"), tools=tools)
    text = read(f"/runs/{run.uid}/").text
    for told in (
        "Milestone Read the ledger",
        "Drift: look redid",
        "Told the agent [Drift]",
        "Checked: pay took effect",
    ):
        assert told in text
    assert "Listed as done in the milestone" in read(event_page(run, lab.events(run, "drift")[0])).text
    assert "By the tool's own check" in read(event_page(run, lab.events(run, "call_checked")[0])).text
