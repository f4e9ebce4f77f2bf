import pytest

from runs.engine.foreground import drive_until_stopped
from runs.record.ledger import idempotency_key
from tests.support.agents import call
from tests.web.site import Page, event_page, run_in_doubt


def test_pause_resume_and_cancel(lab, operator, read):
    at = f"/runs/{lab.start().uid}/"
    assert read(at).posts_to == {f"{at}pause/", f"{at}cancel/", f"{at}off-peak/"}
    assert "Queued" in read(f"{at}cancel/").text
    page = Page(operator.post(f"{at}pause/", follow=True))
    assert "Paused by olive" in page.text
    assert page.posts_to == {f"{at}cancel/", f"{at}off-peak/"}
    assert read(f"{at}resume/").posts_to == {f"{at}resume/"}
    assert "Queued" in Page(operator.post(f"{at}resume/", follow=True)).text
    page = Page(operator.post(f"{at}cancel/", {"reason": "Wrong month."}, follow=True))
    assert "Cancelled by olive Wrong month." in page.text
    assert not page.posts_to
    assert "nothing to resume" in Page(operator.post(f"{at}resume/"), 409).text


def test_a_halted_run_asks_for_its_limit_and_keeps_a_refused_value(lab, operator, read):
    run = lab.run(*[call("look", what="a")] * 3, tables="[limits]\nsteps = 2")
    at = f"/runs/{run.uid}/"
    assert "Raise the step limit from 2" in read(f"{at}resume/").text
    refused = Page(operator.post(f"{at}resume/", {"steps": "1"}), 409)
    assert "Raise that limit" in refused.text
    assert refused.all("input", name="steps", value="1")
    assert operator.post(f"{at}resume/", {"steps": "9"}).url == at
    assert drive_until_stopped(lab.fresh(run)).status == "completed"


@pytest.mark.parametrize("verdict", ["happened", "run_again", "failed"])
def test_settling_records_the_choice_and_a_second_answer_is_refused_with_its_note(lab, operator, read, verdict):
    run = run_in_doubt(lab)
    at = f"/runs/{run.uid}/"
    page = read(at)
    assert '"amount": 1240.5' in page.text
    assert page.all("input", name="verdict", value=verdict)
    form = {"started": page.all("input", name="started")[0]["value"], "note": "Rang the bank."}
    undecided = Page(operator.post(f"{at}settle/", form), 400)
    assert "Rang the bank.</textarea>" in undecided.html

    assert operator.post(f"{at}settle/", {**form, "verdict": verdict}).url == at
    (settled,) = lab.events(run, "call_settled")
    assert (settled.payload.verdict, settled.payload.by) == (verdict, operator.user.uid)
    assert "By olive" in read(f"{at}events/{settled.seq}/").text
    late = Page(operator.post(f"{at}settle/", {**form, "verdict": "failed", "note": "Mine."}), 409)
    assert "You wrote: Mine." in late.text


def test_a_doubt_shows_its_key_and_cause_and_can_be_settled_after_a_cancel(lab, operator, read):
    run = run_in_doubt(lab)
    at, (doubted,) = f"/runs/{run.uid}/", lab.state(run).open_calls
    operator.post(f"{at}cancel/")
    page = read(at)
    assert f"Idempotency key {idempotency_key(run, doubted.shared, doubted.key)}" in page.text
    assert f"Interruption {lab.text(doubted.explanation.ref)}" in page.text
    assert [choice["value"] for choice in page.all("input", name="verdict")] == ["happened", "failed"]
    page = Page(operator.post(f"{at}settle/", {"started": doubted.started, "verdict": "happened"}, follow=True))
    assert "Settled: pay took effect by olive" in page.text
    assert not page.posts_to


@pytest.mark.parametrize(
    ("steps", "repeated"),
    [
        ([call("look", what="a"), call("look", what="b"), *[call("look", what="a")] * 3], [3, 4, 5]),
        ([call("look", what="a"), *(call("write", path=f"/srv/file{n}") for n in range(6))], [2, 3, 4, 5, 6, 7]),
    ],
    ids=["loop", "same_error"],
)
def test_a_halt_links_to_the_repeated_calls(lab, operator, read, steps, repeated):
    run = lab.run(*steps)
    links = [event_page(run, result) for result in lab.events(run, "tool_result") if result.step in repeated]
    halt = operator.get(event_page(run, lab.events(run, "run_stopped")[0]), headers={"HX-Request": "true"})
    assert Page(halt).links("/events/") == links
    operator.post(f"/runs/{run.uid}/tell/", {"kind": "message", "text": "Try another way."})
    assert read(f"/runs/{run.uid}/").links("/events/")[: len(links)] == links
