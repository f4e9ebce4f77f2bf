"""The table of effects: what happens when the model asks again, and when a call breaks down."""

import json
import sys
import time

import pytest

from access.errors import Conflict
from access.transactions import write_transaction
from agentops.demo.standin import Call
from runs import actions
from runs.engine.foreground import drive_until_stopped
from runs.models import Attempt
from runs.record import projections
from runs.record.verify import verify_run
from tests.support.agents import call, wait_until


def test_a_read_runs_each_time(lab):
    lab.run(*[call("look", what="missing")] * 2, *[call("look", what="a")] * 2)

    assert lab.marks("look") == ["missing", "missing", "a", "a"]


def test_a_completed_payment_is_never_repeated_however_it_is_asked_for(lab):
    lab.run(
        [call("pay", invoice="A"), call("pay", invoice="A")],
        [call("look", what="a"), Call("pay", '{"amount": 10.0,  "invoice": "A"}')],
        call("pay", invoice="A", retry_reason="I insist"),
        call("pay", invoice="A", amount=11),
    )

    assert lab.marks("pay") == ["A", "A"]
    repeats = [lab.shown_results()[n] for n in (1, 3, 4)]
    assert repeats == ["[Not run again: step 1 made this same call. Its result follows.]\npaid A"] * 3


def test_a_failure_stands_until_the_model_gives_a_reason(lab):
    declined = call("pay", invoice="declined")
    run = lab.run(
        declined, declined, call("look", what="cards"), call("pay", invoice="declined", retry_reason="New card")
    )

    assert len(lab.marks("declined")) == 2
    first, second, _, third = lab.shown_results()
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


def test_a_check_gives_a_slow_receiver_time_to_show_the_effect(lab):
    def book_it_late():
        wait_until(lambda: lab.marks("pay"))
        time.sleep(1)
        (lab.world / "booked").touch()

    lab.folder.mkdir()
    (lab.folder / "bank.py").write_text(
        "import os\ndef booked(run_inputs, attach):\n    attach(revision=7)\n"
        "    return os.path.exists(run_inputs['world'] + '/booked') or None\n"
    )
    lab.in_thread(book_it_late)
    slow = 'timeout_seconds = 0.2\ncheck = "bank.py:booked"\ncheck_after_seconds = 1.5'

    run = lab.run(call("pay", invoice="hang"), tools={"pay": slow})

    assert (run.status, lab.marks("pay")) == ("completed", ["hang"])
    assert [json.loads(lab.text(event.evidence)) for event in lab.events(run, "attachment")] == [{"revision": 7}]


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
        projections.rebuild(run)
    assert rows() == before
    assert [(row["outcome"], bool(row["superseded"])) for row in before] == [
        ("failed", True), ("ok", False), ("failed", False), ("failed", False)
    ]  # fmt: skip


def test_no_reason_reopens_a_call_that_an_operator_forbade(lab):
    again = call("pay", invoice="unsure", retry_reason="I am sure that it is fine")
    run = lab.run(call("pay", invoice="unsure"), again)
    assert (run.status, run.cause) == ("waiting", "in_doubt")

    started = lab.state(run).calls("in_doubt")[0].started
    run = drive_until_stopped(actions.settle(lab.actor, run.uid, started, "failed", "Do not pay this"))
    assert (run.status, lab.marks("pay")) == ("completed", ["unsure"])
    assert "an operator decided that it must not run" in lab.shown_results()[1]


def test_a_payment_that_raised_after_its_effect_is_checked_before_it_is_tried_again(lab):
    checked = {"pay": 'check = "tools.py:was_paid"'}
    steps = [
        call("pay", invoice=invoice, **reason)
        for invoice in ("lost-response", "declined")
        for reason in ({}, {"retry_reason": "Again"})
    ]
    lab.run(*steps, tools=checked)

    assert (lab.marks("pay"), len(lab.marks("declined"))) == (["lost-response"], 2)
    assert lab.shown_results()[:2] == ["Error: TimeoutError: read timed out", "paid lost-response"]


def test_a_worker_that_lacks_a_declared_variable_calls_nothing(lab, monkeypatch):
    run = lab.run(call("pay", invoice="A"), top='env = ["BANK_KEY"]')
    assert (run.status, run.cause, lab.model.requests) == ("failed", "missing_env", [])
    assert "BANK_KEY" in lab.why(run)

    monkeypatch.setenv("BANK_KEY", "")
    assert lab.resume(run).status == "completed"


def test_a_changed_ledger_is_caught_and_can_be_rebuilt(lab):
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="B"))
    second = lab.events(run, "tool_result")[1].seq

    for tamper in (lambda rows: rows.delete(), lambda rows: rows.update(outcome="passing")):
        tamper(Attempt.objects.filter(seq=second))
        assert verify_run(run).seq == second
        with write_transaction():
            projections.rebuild(run)
        assert verify_run(run) is None


def test_a_key_makes_calls_the_same_whatever_their_other_arguments(lab):
    lab.run(call("pay", invoice="A", amount=5), call("pay", invoice="A", amount=6), tools={"pay": 'key = ["invoice"]'})

    assert lab.marks("pay") == ["A"]
    assert "made a call with this same invoice" in lab.shown_results()[1]


def test_a_key_can_be_unique_across_an_agents_runs_even_at_the_same_moment(lab):
    shared = {"pay": 'key = ["invoice"]\nunique = "agent"'}
    first = lab.run(call("pay", invoice="A"), tools=shared)
    lab.run(call("pay", invoice="A"), tools=shared)
    assert lab.shown_results() == [
        f"[Not run again: step 1 of {first.uid} made a call with this same invoice. Its result follows.]\npaid A"
    ]

    racers = [lab.start(call("pay", invoice="B"), tools=shared) for _ in range(4)]
    for racer in racers:
        lab.in_thread(lambda racer=racer: drive_until_stopped(racer))
    lab.join_threads()
    assert lab.marks("pay") == ["A", "B"]
    assert {lab.fresh(racer).status for racer in racers} == {"completed"}
