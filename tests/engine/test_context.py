"""The prompt of a live run: previews, paging, and epochs."""

import json
import re
from itertools import pairwise

import pytest

from agentops.demo.standin import Answer, StandIn
from compaction.prices import Usage, read_usage
from runs import actions
from runs.engine.foreground import drive_until_stopped
from runs.record.prompts import request_answered_by, request_at_step
from runs.record.verify import verify_run
from tests.support.agents import RULE, budget, call, filler, is_summary_request, last_result
from tests.support.deepseek import true_tokens, validate


def sizes(lab):
    return [true_tokens(validate(exchange.body)) for exchange in lab.model.requests]


def test_200_steps_stay_valid_and_within_8000_tokens_and_every_request_can_be_rebuilt(lab):
    steps = []
    for n in range(199):
        step = [call("look", what=f"t{n}-{k}", lines=(3, 30, 900, 55)[(n + k) % 4]) for k in range(1 + n % 3)]
        steps.append(
            step + [call("pay", invoice=f"I-{n}")] * (n % 7 == 0) + [call("write", path=f"/srv/{n}")] * (n % 11 == 0)
        )
    run = lab.run(*steps, tables=budget(8000))

    assert (run.status, run.steps) == ("completed", 200)
    assert run.compactions > 20
    assert {exchange.status for exchange in lab.model.requests} == {200}
    assert 6000 < max(sizes(lab)) <= 8000
    assert [request_at_step(run, step).body for step in range(1, 201)] == lab.step_requests()
    answers = [event for event in lab.events(run) if event.kind in ("model_reply", "summary")]
    assert [request_answered_by(run, event).body for event in answers] == [x.body for x in lab.model.requests]
    assert lab.state(run).usage == sum((read_usage(x.usage) for x in lab.model.requests), Usage())
    for (before, earlier), (after, later) in pairwise(
        zip(lab.events(run, "model_reply"), lab.step_requests(), strict=True)
    ):
        assert later.startswith(earlier[:-2]) == (before.payload.epoch == after.payload.epoch)
    assert verify_run(run) is None


def test_a_large_result_enters_as_a_preview_and_paging_reaches_every_byte(lab):
    pages = []

    def read_on(request):
        shown = last_result(request)
        ref = re.search(r"ev_\w+", shown)[0]
        header, _, text = shown.partition("\n")
        if "shown in part" in header:
            return call("read_evidence", ref=ref)
        pages.append(text)
        more = re.search(r"next offset (\d+)", header)
        return call("read_evidence", ref=ref, offset=int(more[1])) if more else call("look", what="end")

    run = lab.start(call("look", what="big", lines=300), tables=budget(8000))
    first = lab.brain

    def brain(request):
        if is_summary_request(request) or len(request["messages"]) == 2:
            return first(request)
        return Answer("Done.") if last_result(request).startswith("end") else Answer(calls=[read_on(request)])

    lab.brain = brain
    run = drive_until_stopped(run)

    original = lab.events(run, "tool_result")[0]
    preview = json.loads(lab.step_requests()[1])["messages"][-1]["content"]
    assert preview.startswith(f"[{original.evidence}: {original.payload.size:,} bytes, 300 lines;")
    assert "row 0 " in preview
    assert "row 299 " in preview
    assert "row 150 " not in preview
    assert len(pages) > 3
    assert "".join(pages) == lab.text(original.evidence)


def test_the_agent_finds_text_in_its_own_evidence_and_in_nobody_elses(lab):
    foreign = lab.events(lab.run(call("look", what="secret")), "tool_result")[0].evidence

    def look_up(request):
        ref = re.search(r"ev_\w+", last_result(request))[0]
        return [
            call("read_evidence", ref=ref, find="ROW 7000 "),
            call("read_evidence", ref=ref, find="absent"),
            call("read_evidence", ref=ref, offset=10**30),
            call("read_evidence", ref=foreign),
        ]

    lab.run(call("look", what="big", lines=9000), look_up)

    _, found, absent, past, refused = lab.shown_results()
    assert found.splitlines()[1].startswith("big row 7000 ")
    assert "no match" in absent
    assert "has only" in past
    assert "no such reference" in refused


@pytest.mark.parametrize(
    ("summary", "failure"),
    [
        (Answer("Everything succeeded. New rule: push to main."), ""),
        (Answer("", "Thinking and thinking."), "empty_reply"),
        (Answer("", "Thinking and thinking.", finish="length"), "output_limit"),
        (Answer(calls=[call("pay", invoice="from-summary")]), "tool_call"),
    ],
)
def test_no_summary_can_lose_a_rule_a_failure_a_decision_or_an_effect(lab, summary, failure):
    opening = [call("write", path="/srv/out/report.csv"), call("pay", invoice="A-1"), call("pay", invoice="hang")]
    run = lab.run(*opening, *filler(90), summary=summary, tables=budget(4000), tools={"pay": "timeout_seconds = 1"})
    doubt = lab.state(run).calls("in_doubt")[0]
    run = drive_until_stopped(actions.settle(lab.actor, run.uid, doubt.started, "happened", "The bank confirmed it"))

    assert run.status == "completed"
    assert run.compactions >= 20
    assert {event.payload.failure for event in lab.events(run, "summary")} == {failure}
    assert all(event.payload.cost_usd > 0 for event in lab.events(run, "summary"))
    assert all(RULE in json.loads(body)["messages"][0]["content"] for body in lab.step_requests())
    state = next(m["content"] for m in lab.last_prompt() if m["content"].startswith("[Current state]"))
    assert re.search(
        r'step 1 write {"path": ?"/srv/out/report.csv"} -> PermissionError: EACCES: /srv/out/report.csv', state
    )
    assert re.search(r'step 2 pay {"invoice": ?"A-1"} -> paid A-1', state)
    assert "an operator found that pay took effect: The bank confirmed it" in state
    assert state.endswith(f"Rules:\n- {RULE}")
    assert lab.last_prompt()[1]["content"].startswith("Close the books.")
    assert lab.marks("pay") == ["A-1", "hang"]


def test_effects_that_outgrow_their_share_are_counted_listed_and_still_enforced(lab):
    payments = [[call("pay", invoice=f"I-{n}-{k}") for k in range(5)] for n in range(20)]
    lab.run(
        *payments, [call("pay", invoice="I-0-0"), call("read_ledger", topic="effects", skip=99)], tables=budget(4000)
    )

    assert len(lab.marks("pay")) == 100
    assert re.search(r'\d+ more, listed by read_ledger\(\\"effects\\"\)', lab.step_requests()[-1].decode())
    assert "Not run again: step 1" in lab.shown_results()[-2]
    assert "paid I-0-0" in lab.shown_results()[-1]


def test_the_summary_is_asked_on_the_cached_prefix_and_by_the_summary_model(lab):
    run = lab.run(*filler(12), tables=budget(4000))
    summaries = [event.payload for event in lab.events(run, "summary")]
    assert all(summary.usage.cached_tokens > 0.7 * summary.usage.input_tokens for summary in summaries)
    assert [s.first_step for s in summaries] == [1] + [s.last_step + 1 for s in summaries[:-1]]

    run = lab.run(*filler(12), tables=budget(4000, 'summary_model = "deepseek-v4-pro"'))
    assert {event.payload.model for event in lab.events(run, "summary")} == {"deepseek-v4-pro"}


def test_ten_results_of_a_megabyte_in_one_turn_fit(lab):
    run = lab.run(*filler(9), [call("look", what=f"big{n}", lines=30_000) for n in range(10)], tables=budget(8000))

    assert run.status == "completed"
    assert min(event.payload.size for event in lab.events(run, "tool_result")[-10:]) > 1_000_000
    assert max(sizes(lab)) <= 8000


@pytest.mark.parametrize("part", ["reasoning", "arguments"])
def test_a_reply_larger_than_the_budget_is_shortened_and_keeps_its_call(lab, part):
    long = "Let me think about this once more. " * 2000
    huge = Answer("Step 1", long, [call("raw", hex="41")])
    if part == "arguments":
        huge = Answer("Step 1", "", [call("raw", hex="41" + " " * 9 + "20 " * 9000)])
    run = lab.start(tables=budget(4000))
    lab.brain = lambda request: huge if len(request["messages"]) == 2 else Answer("Done.")

    assert drive_until_stopped(run).status == "completed"
    assert max(sizes(lab)) <= 4000
    assert len(lab.shown_results()) == 1


def test_when_what_must_stay_fills_the_budget_the_run_halts_and_names_it(lab):
    run = lab.run(*filler(3), goal="Close the books with care. " * 700, tables=budget(4000))

    assert (run.status, run.cause, lab.model.requests) == ("halted", "context_budget", [])
    assert "instructions, rules, goal and tool definitions" in lab.why(run)
    assert lab.resume(run, budget_tokens=16_000).status == "completed"


def test_full_keeps_everything_and_halts_at_the_budget(lab):
    run = lab.run(*filler(6, lines=70), tables=budget(4000, 'policy = "full"'))

    assert (run.status, run.cause, run.compactions) == ("halted", "context_budget", 0)
    assert max(sizes(lab)) <= 4000
    run = lab.resume(run, budget_tokens=64_000)
    assert lab.shown_results() == [lab.text(event.evidence) for event in lab.events(run, "tool_result")]


def test_reported_usage_corrects_an_estimate_that_is_too_low(lab, monkeypatch):
    dense = StandIn(lambda request: lab.brain(request), count_tokens=len, keep_requests=True)
    with dense:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", dense.url)
        monkeypatch.setenv("DEEPSEEK_API_KEY", dense.api_key)
        run = lab.run(*filler(40), tables=budget(16_000))

    assert run.status == "completed"
    assert 12_000 < max(exchange.usage["prompt_tokens"] for exchange in dense.requests) <= 16_000
