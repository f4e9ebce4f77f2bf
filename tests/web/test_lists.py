from datetime import UTC, datetime, timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from runs import actions
from runs.models import Run
from runs.views.listing import PAGE_RUNS
from tests.support.agents import call
from tests.web.site import chat, run_in_doubt


def listed(page):
    return [link["href"].split("/")[2] for link in page.all("a", **{"class": "cover"})]


def test_empty_pages_say_what_to_do(read):
    assert "agentops init" in read("/").text
    assert "agentops init" in read("/runs/").text
    assert "agentops deploy" in read("/agents/").text
    assert "No run matches" in read("/runs/", status="failed").text


def test_home_puts_what_needs_a_person_first_and_says_why(lab, read, monkeypatch):
    done = lab.run()
    assert "Nothing needs you" in read("/").text
    waiting = run_in_doubt(lab)
    halted = lab.run(call("look", what="a"), tables="[limits]\nsteps = 1")
    paused = actions.pause(lab.actor, lab.start().uid, "Until Monday.")
    queued, gone = lab.start(), lab.start()
    Run.objects.filter(pk=gone.pk).update(lease_host="elsewhere", lease_process="1@1", lease_until_ms=1)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-wrong")
    failed = lab.run()
    page = read("/")
    assert listed(page) == [run.uid for run in (gone, waiting, halted, failed, paused, queued, done)]
    for why in ("Its worker is gone", "may or may not have", "limit on steps", "key was refused", "Until Monday."):
        assert why in page.text
    assert page.text.count("stand-in model") == Run.objects.filter(stand_in=True).count() > 0


def test_filters(lab, read):
    native, other = lab.run(), chat(lab.actor)
    today = datetime.now(UTC).date()
    assert listed(read("/runs/", status="imported")) == listed(read("/runs/", stand_in="no")) == [other.uid]
    assert listed(read("/runs/", agent="clerk")) == listed(read("/runs/", stand_in="yes")) == [native.uid]
    assert listed(read("/runs/", since=today - timedelta(1), until=today)) == [other.uid, native.uid]
    assert listed(read("/runs/", since=today + timedelta(2))) == []
    assert "Enter a valid date" in read("/runs/", 400, since="soon").text


def test_paging_keeps_the_filter_holds_still_and_counts_nothing(admin, read):
    runs = [chat(admin, f"result {number}").uid for number in range(PAGE_RUNS + 5)][::-1]
    with CaptureQueriesContext(connection) as queries:
        first = read("/runs/", status="imported")
    assert not [query for query in queries if "COUNT(" in query["sql"] or "OFFSET" in query["sql"]]
    chat(admin, "one that arrives meanwhile")
    assert "status=imported" in first.link(rel="next")
    second = read("/runs/" + first.link(rel="next"))
    assert listed(first) + listed(second) == runs
    assert second.link(rel="next") is None
    assert listed(read("/runs/" + second.link(rel="prev"))) == listed(first)
