import pytest

from agentops.demo.standin import Answer
from runs.finding import find_run
from runs.insights import forgetting
from runs.insights.forgetting import why_forgotten
from runs.operating import rollback
from tests.support.agents import budget, call, filler, script
from tests.web.site import Page, chat

FACT = "renewal is due in March"
TELL = call("raw", hex=f"Notes\nThe {FACT}, says Ann.\n".encode().hex())


def ask(lab, run, fact=FACT, step=None):
    return why_forgotten(lab.actor, run.uid, step or run.steps, fact)


def compacted(lab, policy, **options):
    return lab.run(TELL, *filler(9, lines=28), tables=budget(4000, f'policy = "{policy}"'), **options)


def held(lab):
    """By what the model's server really received."""
    return [step for step, body in enumerate(lab.step_requests(), 1) if FACT.encode() in body]


def test_never_observed(lab, read):
    run = lab.run(TELL)
    assert [ask(lab, run, step=1).verdict, ask(lab, run, "due in Marc").verdict] == ["never_observed"] * 2
    assert "matches text, not meaning" in read(f"/runs/{run.uid}/why/").text
    for status, query in ((404, {"step": 99}), (400, {"step": "x"}), (400, {"fact": "\0"}), (400, {"fact": " "})):
        read(f"/runs/{run.uid}/why/", status, **{"fact": FACT} | query)


def test_present_and_ignored(lab):
    why = ask(lab, lab.run(TELL, *filler(1)), "Renewal  is due")
    assert (why.verdict, why.life.requests, why.held_in) == ("present", [(2, 3)], [4])


def test_trimmed_at_entry(lab):
    run = lab.run(call("look", what="table", lines=400), tables=budget(4000))
    why = ask(lab, run, "table row 200")
    assert (why.verdict, why.life.requests) == ("trimmed_at_entry", [])
    assert why.responsible == lab.events(run, "tool_result")[0].seq


def test_left_out_of_a_summary_and_a_pinned_fork_has_it_again(lab, read, operator, command, erase_all):
    run = compacted(lab, "structured")
    steps = held(lab)

    why, text = command("why", run.uid, run.steps, FACT)

    assert (why["verdict"], why["life"]["requests"]) == ("left_out_of_summary", [[steps[0], steps[-1]]])
    assert (why["responsible"], "Left out of a summary" in text) == (lab.events(run, "epoch")[1].seq, True)
    assert why["life"]["departures"][0]["summary"] == lab.events(run, "summary")[0].seq
    page = read(f"/runs/{run.uid}/why/", fact=FACT)
    assert f"/runs/{run.uid}/events/{why['responsible']}/" in page.links()
    forked = operator.post(page.links("pin=")[0], {"key": "k", "reason": "Try it"})
    assert forked.status_code == 302, Page(forked, forked.status_code).text
    fork = lab.go_on(find_run(lab.actor, forked.url.split("/")[2]))
    assert ask(lab, fork, step=run.steps).verdict == "present"

    erase_all()
    assert "Cannot tell" in read(f"/runs/{run.uid}/why/", fact=FACT).text


def test_available_but_not_retrieved(lab):
    def summary(request):
        return Answer(f"The notes are in {lab.events(run, 'tool_result')[0].evidence}.")

    run = lab.start(TELL, *filler(9, lines=28), tables=budget(4000), summary=summary)
    why = ask(lab, lab.go_on(run))
    assert (why.verdict, why.reference) == ("not_retrieved", why.first_seen.span.ref)
    assert why.reference in lab.last_words()


def test_removed_too_soon(lab, monkeypatch):
    run = compacted(lab, "truncate")
    why = ask(lab, run)
    assert (why.verdict, why.offers_lookups, why.life.requests) == ("removed_too_soon", False, [(2, held(lab)[-1])])

    monkeypatch.setattr(forgetting, "FOLLOWED_EVENTS", 4)
    short = ask(lab, run)
    assert (short.verdict, short.followed is not None) == ("undetermined", True)


def test_left_behind_by_a_rollback(lab):
    run = lab.run(TELL)
    lab.brain = script()
    run = lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, resume=True))
    why = ask(lab, run)
    assert (why.verdict, why.responsible) == ("rolled_back", lab.events(run, "rolled_back")[0].seq)
    assert ask(lab, run, step=2).verdict == "present"


@pytest.mark.parametrize(("fact", "said"), [("<b>Ann", "The transcript holds these words"), ("Bob", "Never observed")])
def test_an_imported_run_is_judged_by_its_transcript(admin, read, fact, said):
    page = read(f"/runs/{chat(admin, goal='Ask <b>Ann.').uid}/why/", fact=fact, step=1)
    assert (said in page.text, page.links("pin=")) == (True, [])
