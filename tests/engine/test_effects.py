"""The table of effects: what happens when the model asks again, and when a call breaks down."""

import json
import sys

import pytest

from access.errors import Conflict
from access.transactions import write_transaction
from agentops.demo.standin import Call
from runs import actions
from runs.engine.foreground import drive_until_stopped
from runs.models import Attempt
from runs.record import ledger
from tests.support.agents import call


def test_a_read_runs_each_time(lab):
    lab.run(*[call("look", what="missing")] * 2, *[call("look", what="a")] * 2)

    assert lab.marks("look") == ["missing", "missing", "a", "a"]


def test_a_completed_payment_is_never_repeated_however_it_is_asked_for(lab):
    lab.run(
        [call("pay", invoice="A"), call("pay", invoice="A")],
        Call("pay", '{"amount": 10.0,  "invoice": "A"}'),
        call("pay", invoice="A", retry_reason="I insist"),
        call("pay", invoice="A", amount=11),
    )

    assert lab.marks("pay") == ["A", "A"]
    repeats = lab.shown_results()[1:4]
    assert repeats == ["[Not run again: step 1 made this same call. Its result follows.]\npaid A"] * 3


def test_a_failure_stands_until_the_model_gives_a_reason(lab):
    declined = call("pay", invoice="declined")
    run = lab.run(declined, declined, call("pay", invoice="declined", retry_reason="New card"))

    assert len(lab.marks("declined")) == 2
    first, second, third = lab.shown_results()
    assert first == third == "Error: ValueError: card declined"
    assert "give retry_reason" in second
    assert second.endswith("ValueError: card declined")
    assert 'raise ValueError("card declined")' in lab.text(lab.events(run, "tool_result")[0].evidence)


def test_a_passing_failure_may_simply_be_asked_for_again(lab):
    lab.run(*[call("write", path="busy")] * 2)

    assert lab.marks("write") == ["busy", "busy"]


def test_a_repeatable_call_runs_unless_it_failed_and_nothing_has_happened_since(lab):
    denied, fine = call("write", path="/srv/out"), call("write", path="a")
    lab.run(fine, fine, denied, call("look", what="x"), denied, fine, denied)

    assert lab.marks("write") == ["a", "a", "/srv/out", "a", "/srv/out"]


def test_an_idempotent_call_gets_the_runs_id_and_a_key_of_its_own(lab):
    runs = [lab.run(call("upsert", name="a"), call("upsert", name="a"), call("upsert", name="b")) for _ in range(2)]

    names, keys, run_ids = zip(*map(str.split, lab.marks("upsert")), strict=True)
    assert names == ("a", "b", "a", "b")
    assert len(set(keys)) == 4
    assert run_ids == (runs[0].uid, runs[0].uid, runs[1].uid, runs[1].uid)
    declared = {tool["function"]["name"]: tool for tool in json.loads(lab.step_requests()[0])["tools"]}
    assert list(declared["upsert"]["function"]["parameters"]["properties"]) == ["name", "retry_reason"]


def test_an_idempotent_call_that_times_out_runs_again_with_the_same_key(lab):
    run = lab.run(call("upsert", name="slow"), tools={"upsert": "timeout_seconds = 0.3"})

    first, second = lab.marks("upsert")
    assert first == second
    assert run.status == "completed"
    assert "stopped after 0.3 seconds" in lab.shown_results()[0]


def test_a_read_that_crashes_costs_one_failed_call(lab):
    run = lab.run(call("look", what="crash"), call("look", what="a"))

    assert run.status == "completed"
    assert lab.marks("look") == ["crash", "crash", "a"]
    assert lab.shown_results()[0].startswith("Error: [Tried 2 times.]")


def test_a_payment_that_times_out_is_in_doubt_and_holds_back_the_calls_after_it(lab):
    run = lab.run([call("pay", invoice="hang"), call("pay", invoice="B")], tools={"pay": "timeout_seconds = 0.3"})

    assert (run.status, run.cause, lab.marks("pay")) == ("waiting", "in_doubt", ["hang"])
    with pytest.raises(Conflict, match="in doubt"):
        actions.resume(lab.actor, run.uid)

    started = lab.state(run).calls("in_doubt")[0].started
    actions.settle(lab.actor, run.uid, started, "happened")
    with pytest.raises(Conflict, match="settled already"):
        actions.settle(lab.actor, run.uid, started, "run_again")
    assert drive_until_stopped(lab.fresh(run)).status == "completed"
    assert lab.marks("pay") == ["hang", "B"]


def test_the_tools_own_check_settles_a_timeout(lab):
    run = lab.run(call("pay", invoice="hang"), tools={"pay": 'timeout_seconds = 0.3\ncheck = "tools.py:was_paid"'})

    assert (run.status, lab.marks("pay"), lab.shown_results()) == ("completed", ["hang"], ["paid hang"])


def test_a_tool_that_cannot_start_stops_the_run_and_leaves_no_doubt(lab, tmp_path):
    python = tmp_path / "python"
    python.symlink_to(sys.executable)
    run = lab.start(call("pay", invoice="A"), top=f'interpreter = "{python}"')
    python.unlink()

    run = drive_until_stopped(run)
    assert (run.status, run.cause) == ("failed", "tool_unavailable")
    assert str(python) in lab.why(run)

    python.symlink_to(sys.executable)
    assert lab.resume(run).status == "completed"
    assert lab.marks("pay") == ["A"]


def test_the_ledger_can_be_rebuilt_from_the_events(lab):
    denied = call("write", path="/srv/out")
    run = lab.run(denied, call("pay", invoice="A"), denied, call("look", what="missing"), call("look", what="a"))

    def rows():
        return [{**row, "id": 0} for row in Attempt.objects.order_by("seq").values()]

    before = rows()
    with write_transaction():
        ledger.rebuild(run)
    assert rows() == before
    assert [(row["outcome"], row["superseded"]) for row in before] == [
        ("failed", True), ("ok", False), ("failed", False), ("failed", False)
    ]  # fmt: skip
