from runs.views import sizes
from tests.support.agents import call
from tests.web.site import chat, event_page, mindful_run


def number(cell):
    return int(cell.replace(",", ""))


def test_pages_cover_every_step_with_its_stage_and_parts_that_add_up(lab, read, monkeypatch):
    run = mindful_run(lab)
    at, replies = f"/runs/{run.uid}/context/", lab.events(run, "model_reply")
    page = read(at)
    assert [bar["href"] for bar in page.all("a") if "data-item" in bar] == [event_page(run, reply) for reply in replies]
    marks = {mark["href"] for mark in page.all("a", **{"class": "compacted"})}
    assert marks == {event_page(run, epoch) for epoch in lab.events(run, "epoch")[1:]} != set()
    assert "Budget 4,000" in page.text
    assert [row[:3] for row in page.table()] == [["1 read", "1–3", "Read the tables"], ["2 settle", "4–13", ""]]

    monkeypatch.setattr(sizes, "PAGE_STEPS", 5)
    query, rows = "?view=table", {}
    while query:
        page = read(at + query)
        assert len(page.table()) == 5
        rows |= {number(row[0].split()[0]): row for row in page.table()}
        query = page.link(rel="prev")
    for reply in replies:
        _, stage, total, cached, fresh, *parts, _ = rows[reply.step]
        assert stage == ("1 read" if reply.step <= 3 else "2 settle")
        assert number(cached) == reply.payload.usage.cached_tokens
        assert number(total) == number(cached) + number(fresh) == sum(map(number, parts))
        assert number(total) == reply.payload.usage.input_tokens


def test_the_budget_is_the_one_that_held_at_each_step(lab, read):
    run = lab.run(call("look", what="a"), call("look", what="b"), tables="[limits]\nsteps = 2")
    lab.resume(run, steps=9, budget_tokens=32_000)
    at = f"/runs/{run.uid}/context/"
    assert [row[-1] for row in read(at, view="table").table()] == ["64,000", "64,000", "32,000"]
    assert "The budget, 64,000, is above the chart" in read(at).text


def test_imported_and_unstarted_runs_show_what_they_have(lab, read):
    at = f"/runs/{chat(lab.actor).uid}/"
    page = read(f"{at}context/")
    assert "Estimated; cache use unknown" in page.text
    assert "By kind" not in page.text
    assert read(f"{at}context/", view="table").table()[0][2:] == ["–", "–"]
    assert "An imported run has no memory" in read(f"{at}memory/").text
    assert "was imported" in read(f"{at}compact/").text

    at = f"/runs/{lab.start().uid}/"
    assert "No request has been answered" in read(f"{at}context/").text
    assert "The agent has recorded none." in read(f"{at}memory/").text
    assert "nothing for the structured policy to compact" in read(f"{at}compact/").text
