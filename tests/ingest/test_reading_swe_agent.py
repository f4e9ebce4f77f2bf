import json
from decimal import Decimal

import pytest

from compaction.prices import Usage
from runs.ingest.transcript import Call, Reply, Result, Said
from tests.support.transcripts import call, read, refusal, swe_reply, swe_run, swe_step, user


def calls_of(transcript):
    return [turn.calls for turn in transcript.turns if isinstance(turn, Reply)]


def test_each_step_is_a_reply_with_a_call_and_its_whole_observation():
    transcript = read(swe_run())
    assert (transcript.format, transcript.goal, transcript.warnings) == ("swe-agent", "Fix the bug.", [])
    assert transcript.turns == [
        Said("system", "You are a programmer."),
        Said("user", "Fix the bug."),
        Reply("Look around.\nls -F\n", calls=(Call("imported_1_1", "ls", '{"command": "ls -F\\n"}'),)),
        Result("one.txt", 0),
        Reply("Done.\nsubmit", calls=(Call("imported_2_1", "submit", '{"command": "submit"}'),)),
        Result("", 0),
    ]


def test_function_calls_come_from_history_even_after_rejected_replies():
    malformed, blocked, good = swe_step("", ""), swe_step("X=1 vim", ""), swe_step()
    history = [
        user(),
        swe_reply(swe_step(thought="Reworded."), call("c1", "bash", '{"command": "ls -F"}'), reasoning_content="Hm."),
    ]
    transcript = read(swe_run(trajectory=[malformed, blocked, good], history=history))
    assert calls_of(transcript) == [
        (),
        (Call("imported_2_1", "bash", '{"command": "X=1 vim"}'),),
        (Call("c1", "bash", '{"command": "ls -F"}'),),
    ]
    assert (transcript.turns[-2].reasoning, transcript.warnings) == ("Hm.", [])


def test_a_demonstration_is_neither_the_goal_nor_a_step():
    run = swe_run()
    run["history"][1:1] = [user("An example.", is_demo=True), swe_reply(swe_step(), call("demo"), is_demo=True)]
    transcript = read(run)
    assert transcript.goal == "Fix the bug."
    assert transcript.turns[1] == Said("user", "An example.")
    assert calls_of(transcript) == calls_of(read(swe_run()))


@pytest.mark.parametrize("key", ["query", "messages"])
def test_without_history_the_task_comes_from_the_first_prompt(key):
    step = swe_step(**{key: [user([{"type": "text", "text": "Fix it."}])]})
    assert read({"trajectory": [step]}).goal == "Fix it."


def test_without_any_prompt_the_steps_are_read_and_the_goal_is_empty():
    transcript = read({"trajectory": [swe_step(query=[{}]), swe_step(observation=None)]})
    assert [type(turn) for turn in transcript.turns] == [Reply, Result, Reply]
    assert (transcript.goal, len(transcript.warnings)) == ("", 1)


def test_history_alone_gives_the_steps():
    transcript = read({"history": swe_run()["history"]})
    assert calls_of(transcript) == calls_of(read(swe_run()))
    assert [turn for turn in transcript.turns if isinstance(turn, Result)] == [Result("one.txt\nbash-$", 0)]


def test_totals_are_this_runs_not_the_batchs():
    transcript = read(swe_run())
    assert (transcript.total_usage, transcript.total_cost_usd) == (Usage(90, 0, 7), Decimal("0.1"))


@pytest.mark.parametrize("figure", [0, 0.0, -1, None, True, float("nan"), float("inf"), 10**30])
def test_zero_and_senseless_totals_are_absent(figure):
    transcript = read(swe_run(info={"model_stats": {"instance_cost": figure, "tokens_sent": figure}}))
    assert (transcript.total_usage, transcript.total_cost_usd) == (None, None)


def test_the_model_comes_from_the_configuration_as_an_object_or_as_text():
    config = {"agent": {"model": {"name": "gpt-4o"}}}
    models = [read(swe_run(replay_config=form)).model for form in (config, json.dumps(config), "{", None)]
    assert models == ["gpt-4o", "gpt-4o", None, None]


def test_one_attempt_is_read_and_several_are_refused():
    assert read({"attempts": [swe_run()]}) == read(swe_run())
    assert "several conversations (2 attempts)" in refusal(swe_run(attempts=[swe_run(), swe_run()]))


@pytest.mark.parametrize("form", [float, str])
def test_totals_may_be_written_with_a_point_or_as_text(form):
    stats = {key: form(figure) for key, figure in swe_run()["info"]["model_stats"].items()}
    assert read(swe_run(info={"model_stats": stats})) == read(swe_run())


def test_a_broken_step_or_message_is_named():
    assert "history message 1, field role" in refusal(swe_run(history=[{"role": "usr", "content": "Fix it."}]))
    assert "trajectory step 2, field action: expected text" in refusal({"trajectory": [swe_step(), swe_step(["ls"])]})
