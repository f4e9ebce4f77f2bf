"""Calls in one row, filters, phases, the strip, notes and the prompt's difference."""

import json
import re
from decimal import Decimal

import pytest

from access.errors import BadInput, Conflict, NotFound
from access.models import Role
from agentops.cli.annotating import note
from agentops.web.feed import Feed
from agentops.web.pages import run as run_page
from runs import annotating
from runs.annotating import annotate
from runs.models import StoredEvent
from runs.operating.rollback import roll_back
from runs.record.verify import verify_run
from runs.review import approvals
from runs.views import phases
from runs.views.seen import seen
from runs.views.survey import survey
from tests.engine.test_subtasks import delegate, result, start
from tests.support.agents import REFUND, call
from tests.web.site import Page, chat, client_for, compacted_run, event_page, exchange, imported


def groups(page):
    return [[int(seq) for seq in row["data-events"].split()] for row in page.all("li") if "data-events" in row]


def kinds_by_row(lab, run, page):
    kinds = {event.seq: event.kind for event in lab.events(run)}
    return [[kinds[seq] for seq in group] for group in groups(page) if len(group) > 1]


def milestone(done):
    return call("milestone", done=[done], remaining=[])


def test_a_call_its_approval_and_its_result_share_a_row_and_keep_their_addresses(lab, read):
    calls = [call("pay", invoice="A"), call("pay", invoice="B"), call("look", what="ledger")]
    run = lab.run(calls, tools={"pay": "approval = true"})
    assert read(f"/runs/{run.uid}/").text.count("needs approval") >= 2
    watching = Feed(run.uid, run.head_seq)
    first, second = lab.events(run, "approval_requested")
    approvals.approve(lab.actor, run.uid, first.seq)
    approvals.reject(lab.actor, run.uid, second.seq, "Paid by hand.")
    run = lab.go_on(run)

    page = read(f"/runs/{run.uid}/")
    assert sorted(kinds_by_row(lab, run, page)) == [
        ["approval_requested", "approval_decided", "tool_call", "tool_result"],
        ["approval_requested", "approval_decided", "tool_result"],
        ["tool_call", "tool_result"],
    ]
    assert re.search('pay invoice="A" paid A.* approved by', page.text)
    assert re.search('pay invoice="B" pay was refused Paid by hand. rejected by', page.text)
    paid = next(group for group in groups(page) if group[0] == first.seq)
    for seq in paid:
        opened = read(f"/runs/{run.uid}/events/{seq}/")
        assert opened.link(**{"aria-current": "true"}).endswith(f"/events/{paid[-1]}/")
        assert opened.link(**{"aria-current": "step"}).endswith(f"/events/{seq}/")
    # A page that was open gets the whole row again, under the number that it had.
    assert f'data-seq="{first.seq}" data-events="{" ".join(map(str, paid))}"' in watching.news(lab.actor)["rows"]


def test_subtasks_and_undoings_have_one_row_each(lab, read):
    run = lab.go_on(start(lab, [delegate("sales", "north")], children={"north": [call("look", what="n"), result(lab)]}))
    assert kinds_by_row(lab, run, read(f"/runs/{run.uid}/")) == [["subtask_started", "subtask_ended", "tool_result"]]

    run = lab.run(call("pay", invoice="A"), tables=REFUND, tools={"pay": 'undo = "refund"'})
    paid = lab.events(run, "tool_result")[0]
    annotate(lab.actor, run.uid, paid.seq, "Wrong invoice.")
    run = lab.go_on(roll_back(lab.actor, run.uid, step=0, reason="Wrong.", undo=[paid.evidence]))
    page = read(f"/runs/{run.uid}/")
    assert kinds_by_row(lab, run, page)[-1] == ["undo_ordered", "tool_call", "tool_result"]
    assert page.all("li", **{"class": "row comment lasting"})


def test_parallel_calls_of_an_imported_run_are_paired_across_pages(admin, read):
    asked = [exchange(f"got {n}.", arguments=f'{{"n": {n}}}', id=f"c{n}") for n in range(70)]
    reply = {"role": "assistant", "content": "", "tool_calls": [turn["tool_calls"][0] for turn, _ in asked]}
    run = imported(admin, {"role": "user", "content": "Go."}, reply, *(answer for _, answer in reversed(asked)))
    for first in (1, 61, 121):
        pairs = re.findall(r"look n=(\d+) got (\d+)\.", (page := read(f"/runs/{run.uid}/", **{"from": first})).text)
        assert len(pairs) > 40
        assert all(n == got for n, got in pairs)
        assert "no result" not in page.text


def test_a_filter_of_several_parts_keeps_up_with_a_run_that_is_read_a_stretch_at_a_time(lab):
    run = lab.run(*(call("look", what=what) for what in ("missing", "a", "missing", "b")), call("nonesuch"))
    results = lab.events(run, "tool_result")
    failed = [event.seq for event in results if event.payload.outcome != "ok" and event.payload.tool == "look"]
    facets, earliest = ["calls", "tool:look", "failed"], survey(run, most=failed[0])
    assert len(failed) == 2

    while not (found := survey(run, most=2)).is_whole:
        assert list(found.matching(facets)) == [seq for seq in failed if seq <= found.end.seq]

    assert (list(found.matching(facets)), list(earliest.matching(facets))) == (failed, failed[:1])


def test_filters_phases_and_the_strip_agree_with_the_record(lab, read, monkeypatch):
    steps = [call("look", what="a"), call("look", what="missing"), milestone("Read it all"), call("pay", invoice="A")]
    run = lab.run(*steps, milestone("Paid"), call("nonesuch"))
    at, results = f"/runs/{run.uid}/", lab.events(run, "tool_result")
    failed = [event.seq for event in results if event.payload.outcome != "ok"]

    def ends(**query):
        return [group[-1] for group in groups(read(at, **query))]

    assert ends(failed=1) == failed
    assert ends(failed=1, tool="look", kind="calls") == failed[:1]
    assert ends(kind="milestones") == ends(kind="milestone") == [event.seq for event in lab.events(run, "milestone")]
    assert f"{at}events/{failed[0]}/?failed=1" in read(at, failed=1).links()
    assert "No event passes this filter" in read(at, tool="absent").text
    assert "is no kind of event" in read(at, 400, kind="<b>").text
    assert "not the name of a tool" in read(at, 400, tool="a b").text

    strip = read(f"{at}strip/")
    assert "2 failures 2 milestones" in strip.text
    assert {f"{at}events/{seq}/" for seq in failed} <= {*strip.links()}

    found = phases.outline(run, lab.state(run), survey(run)).phases
    told = [(phase.gist, phase.first_step, phase.last_step, phase.failures) for phase in found]
    assert told == [("Read it all", 1, 3, 1), ("Paid", 4, 5, 0), (None, 6, 7, 1)]
    assert sum(phase.cost_usd for phase in found) == run.cost_usd > Decimal(0)
    assert not read(at, view="phases").rows
    assert 'pay invoice="A"' in (page := read(at, view="phases", open=found[1].first)).text
    assert "no such table" not in page.text
    monkeypatch.setattr(phases, "PAGE_PHASES", 2)
    assert "Since the last milestone" in read(read(at, view="phases").link(id="page-later")).text
    for far in ({"view": "phases", "open": 999999999}, {"view": "phases", "from": 0}, {"failed": 1, "from": 999999}):
        read(at, **far)


def test_a_long_run_is_read_a_stretch_at_a_time_and_its_filter_is_paged(admin, read, monkeypatch):
    monkeypatch.setattr(run_page, "STRETCH", 100)
    turns = [turn for n in range(80) for turn in exchange("ok", id=f"c{n}")]
    run = imported(admin, {"role": "user", "content": "Go."}, *turns)
    page = read(f"/runs/{run.uid}/", kind="replies")
    assert f"This covers events 1–100 of {run.head_seq}" in page.text
    while further := page.link(id="read-on"):
        page = read(further)
    later = read(page.link(id="page-later"))
    assert (len(page.rows), len(later.rows), later.link(id="page-later")) == (60, 20, None)
    assert read(later.link(id="page-earlier")).rows == page.rows

    damaged = imported(admin, {"role": "user", "content": "Again."}, *turns)
    StoredEvent.objects.filter(run=damaged, seq=200).update(payload=b"junk")
    assert survey(damaged).is_whole


def test_any_member_notes_an_event_of_an_imported_run_once(admin, read, monkeypatch, capfd):
    run = imported(admin, {"role": "assistant", "content": "Hello."})
    reviewer, at = client_for(admin, "rita", Role.REVIEWER), f"/runs/{run.uid}/events/4/"
    for _ in range(2):
        assert reviewer.post(f"{at}note/?kind=replies", {"text": "<b>Odd</b>\r\n"}).url == f"{at}?kind=replies"
    page = read(f"/runs/{run.uid}/")
    assert page.text.count("Note by rita <b>Odd</b>") == 1
    assert "holds no task" in page.text
    assert "rita · just now <b>Odd</b>" in read(at).text
    refused = Page(reviewer.post(f"{at}note/", {"text": "Long. " * 2000}), 400)
    assert "the most is 10,000" in refused.text
    assert "Long. " * 1999 in refused.text

    note([run.uid, "4", "Agreed.", "--json"], standalone_mode=False)
    assert json.loads(capfd.readouterr().out)["seq"] == run.head_seq + 2
    run.refresh_from_db()
    assert run.status == "imported"
    assert verify_run(run) is None
    monkeypatch.setattr(annotating, "MOST_NOTES", 2)
    for error, seq, text in ((BadInput, 4, " "), (NotFound, 99, "Where?"), (Conflict, 4, "A third.")):
        with pytest.raises(error):
            annotate(admin, run.uid, seq, text)


def test_a_note_reaches_an_open_page_and_never_the_agent(lab):
    run = lab.run(call("look", what="a"), call("look", what="b"), tables="[limits]\nsteps = 1")
    watching = Feed(run.uid, run.head_seq)
    annotate(lab.actor, run.uid, 1, "For people only.")
    assert lab.fresh(run).status == "halted"
    assert watching.news(lab.actor)["rows"].count("For people only.") == 2
    assert lab.resume(run, steps=9).status == "completed"
    assert not [request for request in lab.model.requests if b"For people only." in request.body]


def test_the_difference_names_the_byte_at_which_the_cache_broke(lab, read):
    run = compacted_run(lab)
    sent, broken = lab.step_requests(), []
    for reply, before, body in zip(lab.events(run, "model_reply")[1:], sent, sent[1:], strict=False):
        change = seen(run, reply).difference
        byte = next(at for at, (old, new) in enumerate(zip(before, body, strict=False)) if old != new)
        old, new = (json.loads(each)["messages"] for each in (before, body))
        same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old))
        assert (change.shared_bytes, change.shared_messages, change.missed) == (byte, same, False)
        assert (change.broke is None) == (same == len(old))
        if change.broke:
            assert change.broke.place == same + 1
            assert body[byte - change.broke.byte_in_message :].startswith(b'{"role"')
            broken.append(reply)
    page = read(f"/runs/{run.uid}/steps/{broken[0].step}/prompt/")
    cached = f"says the provider {broken[0].payload.usage.cached_tokens:,}"
    for told in ("The cache broke at message", "Cause: a compaction", cached, "Gone or rewritten"):
        assert told in page.text
    assert event_page(run, lab.events(run, "epoch")[1]) in page.links()
    assert "The prompt only grew since step 1" in read(f"/runs/{run.uid}/steps/2/prompt/").text
    assert "only grew" not in read(f"/runs/{chat(lab.actor).uid}/steps/1/prompt/").text
