import re
from decimal import Decimal

from access.models import Role
from agentops.demo.standin import Answer
from agentops.web.templatetags.display import fine_dollars
from compaction.prices import price_at
from runs.record.reading import load_state
from runs.views import fates
from tests.support.agents import call
from tests.web.site import Page, client_for, compacted_run, event_page, mindful_run


def assert_adds_up(page):
    """Returns the totals."""
    numbers = [[int(cell.replace(",", "")) for cell in row if re.fullmatch(r"-?[\d,]+", cell)] for row in page.table()]
    *rows, totals = numbers
    assert [sum(column) for column in zip(*rows, strict=True)] == totals
    return totals


def test_every_page_of_fates_adds_up_and_leads_to_the_originals(lab, read, monkeypatch):
    run = compacted_run(lab)
    event = lab.events(run, "epoch")[1]
    epoch, at = event.payload, event_page(run, event)
    page = read(at)
    assert "would not have fitted the context budget" in page.text
    assert {f"/runs/{run.uid}/steps/{step}/prompt/" for step in (event.step, event.step + 1)} <= set(page.links())
    first = lab.events(run, "tool_result")[0]
    assert f"/evidence/{first.evidence}/" in page.links()
    (row,) = [row for row in page.table() if row[0].startswith("Step 1 look table0 row 0")]
    assert row[1:] == ["summarised older", str(round(first.payload.tokens * epoch.ratio)), "0", "Restore"]

    monkeypatch.setattr(fates, "PAGE_FATES", 6)
    listed = 0
    while at:
        page = read(at.removesuffix("#fates"))
        assert assert_adds_up(page) == [epoch.tokens_before, epoch.tokens_after]
        listed += len(page.all("td", **{"class": "reason"}))
        at = page.link(rel="next")
    assert listed == len(epoch.fates) > 6


def test_the_cost_is_its_summaries_and_the_cache_lost(lab, read):
    steps = [call("look", what=f"table{number}", lines=400) for number in range(12)]
    run = lab.run(*steps, tables="[context]\nbudget_tokens = 4000\nsummary_window_tokens = 2500")
    event = lab.events(run, "epoch")[1]
    made = [summary.payload for summary in lab.events(run, "summary") if summary.seq in event.payload.summary_seqs]
    before, after = (reply.payload.usage for reply in lab.events(run, "model_reply")[event.step - 1 : event.step + 1])
    size = round(load_state(run, event.seq - 1).gauge.estimated * event.payload.ratio)
    lost = after.input_tokens - after.cached_tokens - (size - before.input_tokens)
    price, summaries = price_at(run.model, event.at), sum(summary.cost_usd for summary in made)
    saved = size - event.payload.tokens_after
    text = read(event_page(run, event)).text
    assert text.count("written by a model") == len(made) > 1
    assert f"{len(made)} summaries {fine_dollars(summaries)}" in text
    assert f"Cost est. {fine_dollars(summaries + lost * (price.miss - price.hit) / 10**6)}" in text
    assert f"Saves a step est. {fine_dollars(saved * price.hit / 10**6)}" in text
    assert fine_dollars(Decimal("0.0000141")) == "$0.000014"


def test_a_reviewer_corrects_a_compaction_and_the_agent_is_told(lab):
    run = mindful_run(lab, summary="Café: paid INV-90210 for 77,123.45.")
    reviewer = client_for(lab.actor, "rita", Role.REVIEWER)
    epoch, summary = lab.events(run, "epoch")[1], lab.events(run, "summary")[0]
    at, correct = event_page(run, epoch), f"{event_page(run, summary)}correct/?at={epoch.seq}"
    page = Page(reviewer.get(at))
    assert re.findall("<mark[^>]*>(.*?)</mark>", page.html) == ["INV-90210", "77,123.45"]
    assert "do not hold the 2 highlighted names and numbers" in page.text
    assert correct in page.posts_to

    refused = Page(reviewer.post(correct, {"summary": summary.seq, "text": "Far too long. " * 900}), 400)
    assert "The summary is too long" in refused.text
    assert "Far too long. </textarea>" in refused.html
    page = Page(reviewer.post(correct, {"summary": summary.seq, "text": "Nothing was paid."}, follow=True))
    assert "Summary corrected. The agent sees it at its next step, once the run goes on." in page.text
    assert "Corrected by rita Nothing was paid." in page.text

    item = page.all("button", name="item", **{"aria-label": "Restore Step 4 look"})[0]["value"]
    page = Page(reviewer.post(f"{at}restore/", {"item": item}, follow=True))
    assert not page.all("button", name="item", value=item)
    restored = event_page(run, lab.events(run, "pinned")[-1])
    assert restored in page.links()
    assert "By rita The agent has yet to be told" in Page(reviewer.get(restored)).text
    lab.resume(run, steps=99)
    assert "The agent was told before step 14" in Page(reviewer.get(restored)).text


def test_a_failed_summary_can_be_written_and_a_finished_run_only_records_it(lab, operator, read):
    run = compacted_run(lab, summary=Answer("", "", [call("look", what="x")]))
    page = read(event_page(run, lab.events(run, "epoch")[1]))
    assert "No summary: The summariser called a tool" in page.text
    assert "Write the summary" in page.text
    at = event_page(run, lab.events(run, "summary")[0])
    page = Page(operator.post(f"{at}correct/", {"text": "Read the tables."}, follow=True))
    assert "Summary corrected. The run has ended, so it is only recorded" in page.text
    assert "Written by olive Read the tables." in page.text


def test_an_operator_previews_a_compaction_and_asks_for_it(lab, operator, read):
    steps = [call("look", what=f"table{number}", lines=30) for number in range(8)]
    run = lab.run(*steps, tables="[context]\nbudget_tokens = 12000\n[limits]\nsteps = 7")
    at = read(f"/runs/{run.uid}/context/").links("/compact/")[0]
    page = read(at)
    assert "Preview of a compaction estimates" in page.text
    before, after = assert_adds_up(page)
    assert after < before == lab.state(run).gauge.calibrated
    assert lab.fresh(run).head_seq == run.head_seq

    assert "Compaction requested by olive" in Page(operator.post(at, follow=True)).text
    assert at not in read(at).posts_to
    lab.resume(run, steps=99)
    assert "An operator asked for it." in read(event_page(run, lab.events(run, "epoch")[1])).text
    assert "The run is completed" in read(at).text
    assert operator.post(at).status_code == 409


def test_masking_at_every_step_stays_quiet(lab, read):
    steps = [call("look", what=f"table{number}", lines=5) for number in range(6)]
    run = lab.run(*steps, tables='[context]\npolicy = "mask"\nkeep_results = 2')
    assert not read(f"/runs/{run.uid}/").all("li", **{"class": "row compaction"})
    assert "After step" not in read(f"/runs/{run.uid}/context/").text
    assert "3 new since the step before" in read(f"/runs/{run.uid}/steps/7/prompt/").text
    at = event_page(run, lab.events(run, "epoch")[-1])
    page = read(at)
    assert "Summary none asked for" in page.text
    assert [row[0].split(" table")[0] for row in page.table()[:2]] == ["Step 4 look", "13 other messages Show all"]
    assert assert_adds_up(page) == assert_adds_up(everything := read(at, all=1))
    assert everything.text.count("removed hidden earlier") == 3
