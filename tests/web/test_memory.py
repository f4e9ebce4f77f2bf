import re

from runs.views import memory
from tests.support.agents import RULE, call
from tests.web.site import Page, event_page, mindful_run


def test_it_shows_what_the_agent_keeps_and_a_note_becomes_a_rule(lab, operator, read):
    run = mindful_run(lab)
    at, (note,) = f"/runs/{run.uid}/memory/", lab.events(run, "note")
    page = read(at)
    for told in (
        f"{RULE} From the agent's definition",
        f"Never pay on Fridays. constraint Noted by the agent at step 2 , from {note.payload.source}",
        "table row 200 Pinned by the agent",
        "Allowed tools look, pay Done Read the tables Remaining Pay A-17 Open questions Which bank?",
    ):
        assert told in page.text
    assert '<b aria-current="step">settle</b>' in page.html

    promote = f"{event_page(run, note)}promote/"
    assert promote in page.posts_to & read(event_page(run, note)).posts_to
    after = Page(operator.post(promote, follow=True))
    assert "Never pay on Fridays. Added by olive , from the agent's note" in after.text
    assert "Yet to be told [New rule] Never pay on Fridays." in after.text
    assert promote not in after.posts_to
    used = [int(re.search(r"about (\d+) of 500 tokens", shown.text)[1]) for shown in (page, after)]
    assert 0 < used[0] < used[1]

    timeline = read(f"/runs/{run.uid}/", **{"from": 1})
    assert "Noted a constraint Never pay on Fridays. by the agent" in timeline.text
    folded = {int(row["data-seq"]) for row in timeline.all("li") if "folded" in row.get("class", "")}
    assert lab.events(run, "preview")[0].seq in folded


def test_a_message_and_a_rule_reach_the_agent(lab, operator, read):
    run = lab.run(call("look", what="a"), tables="[limits]\nsteps = 1")
    at = f"/runs/{run.uid}/"
    refused = Page(operator.post(f"{at}tell/", {"kind": "rule", "text": "Be careful. " * 400}), 400)
    assert "The rule is too long" in refused.text
    assert "Be careful. </textarea>" in refused.html
    assert "checked" in refused.all("input", value="rule")[0]

    told = {"message": "Use the July file.", "rule": "Never delete."}
    for kind, text in told.items():
        page = Page(operator.post(f"{at}tell/", {"kind": kind, "text": text}, follow=True))
    assert "Yet to be told Use the July file. [New rule] Never delete." in page.text

    lab.resume(run, steps=9)
    timeline = read(at).text
    for text in told.values():
        assert f"{text} by olive" in timeline
        assert any(text in message["content"] for message in lab.last_prompt())
    assert "Told the agent [New rule] Never delete." in timeline
    assert not read(f"{at}memory/").all("input", value="rule")
    late = Page(operator.post(f"{at}tell/", {"kind": "rule", "text": "One more thing."}), 409)
    assert "One more thing.</textarea>" in late.html


def test_pinning_a_result_or_a_range_and_unpinning(lab, operator, read):
    run = lab.run(call("look", what="big", lines=3000), tables="[limits]\nsteps = 1")
    at, (result,) = f"/runs/{run.uid}/", lab.events(run, "tool_result")
    assert f"{at}pin/" in read(event_page(run, result)).posts_to
    viewer = read(f"/evidence/{result.evidence}/", line=2000)
    form = {name: viewer.all("input", name=name)[0]["value"] for name in ("start", "end")} | {"ref": result.evidence}
    assert re.search(r"big row 1999 \S+ é😀 Pinned by olive", Page(operator.post(f"{at}pin/", form, follow=True)).text)
    assert "A pin in this run holds" in Page(operator.post(f"{at}pin/", form | {"start": 0}), 400).text
    assert "big row 0" in Page(operator.post(f"{at}pin/", {"ref": result.evidence}, follow=True)).text
    assert "Nothing is pinned" in Page(operator.post(f"{at}unpin/", {"ref": result.evidence}, follow=True)).text
    assert f"Unpinned {result.evidence} by olive" in read(at).text


def test_notes_are_paged_newest_first(lab, read, monkeypatch):
    monkeypatch.setattr(memory, "PAGE_NOTES", 2)
    run = lab.run([call("note", kind="why_not", text=f"Reason {number}.") for number in range(5)])
    at, seen = f"/runs/{run.uid}/memory/", []
    while at:
        page = read(at.removesuffix("#notes"))
        seen += re.findall(r"Reason (\d)", page.text)
        at = page.link(rel="next")
    assert seen == list("43210")
