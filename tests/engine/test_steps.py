import json
from decimal import Decimal
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.errors import Conflict
from agentops.demo.standin import Call
from compaction.prices import Usage, price_at, read_usage
from evidence.reading import open_evidence
from runs.engine import crashpoints
from runs.engine.foreground import drive_until_stopped
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from tests.support.agents import RULE, call
from tests.support.deepseek import validate


def test_a_run_calls_its_tools_and_completes(lab):
    run = lab.run(call("look", what="ledger"), call("pay", invoice="A-1"))

    assert (run.status, run.steps, run.tool_calls) == ("completed", 3, 2)
    assert lab.marks("pay") == ["A-1"]
    system, goal, *_ = lab.last_prompt()
    assert system["content"] == f"You keep the books.\n\nRules:\n- {RULE}"
    assert goal["content"] == f'Close the books.\n\nInputs: {{"world":"{lab.world}"}}'
    assert lab.text(lab.events(run, "tool_result")[1].evidence) == "paid A-1"
    assert run.stand_in
    assert verify_run(run) is None


def test_each_request_is_valid_extends_the_last_and_can_be_rebuilt(lab):
    run = lab.run(*[call("look", what=f"t{n}", lines=3) for n in range(5)])

    sent = lab.step_requests()
    assert [request_at_step(run, step).body for step in range(1, 7)] == sent
    assert all(request_at_step(run, step).exact for step in range(1, 7))
    prompts = [validate(body) for body in sent]
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))
    assert "Thinking about step 1." in prompts[-1]


def test_each_step_records_the_providers_usage_and_its_price(lab):
    run = lab.run(*[call("look", what=f"t{n}", lines=20) for n in range(3)])

    replies = lab.events(run, "model_reply")
    reported = [read_usage(exchange.usage) for exchange in lab.model.requests]
    assert [reply.payload.usage for reply in replies] == reported
    total = sum(reported, Usage())
    assert min(total.cached_tokens, total.reasoning_tokens) > 0
    assert (run.input_tokens, run.cached_tokens) == (total.input_tokens, total.cached_tokens)
    assert run.cost_usd == sum(price_at("deepseek-flash", r.at).cost(r.payload.usage) for r in replies) > 0
    assert {reply.payload.model for reply in replies} == {"deepseek-flash"}


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("", {"reasoning_effort": "high"}),
        ('thinking = "max"\nmax_output_tokens = 900', {"reasoning_effort": "max", "max_tokens": 900}),
        ('thinking = "off"', {"thinking": {"type": "disabled"}}),
    ],
)
def test_thinking_and_the_output_limit_are_settings(lab, top, expected):
    assert lab.run(call("look", what="a"), top=top).status == "completed"

    body = lab.step_requests()[-1]
    validate(body)
    sent = json.loads(body)
    assert {key: sent[key] for key in ("reasoning_effort", "thinking", "max_tokens") if key in sent} == expected


def test_neighbouring_reads_start_together_and_an_effect_runs_alone(lab):
    calls = [call("look", what="a"), call("look", what="b"), call("pay", invoice="A"), call("look", what="c")]
    run = lab.run(calls)

    order = [(e.kind[5:], e.payload.call) for e in lab.events(run) if e.kind in ("tool_call", "tool_result")]
    assert order == [
        ("call", 0), ("call", 1), ("result", 0), ("result", 1), ("call", 2), ("result", 2), ("call", 3), ("result", 3)
    ]  # fmt: skip
    validate(lab.step_requests()[-1])


def test_a_malformed_call_gets_an_error_that_the_model_can_correct(lab):
    run = lab.run(
        [
            Call("look", '{"what": '),
            Call("teleport", {}),
            Call("pay", {"invoice": 7}),
            Call("pay", {"invoice": "A"}, id="same"),
            Call("pay", {"invoice": "B"}, id="same"),
        ],
        Call("pay", {"invoice": "C"}, id="same"),
    )

    not_json, unknown, wrong_type, first, repeated, later = lab.shown_results()
    assert run.status == "completed"
    assert not_json.startswith("Error: ")
    assert "JSON" in not_json
    assert "no tool named 'teleport'" in unknown
    assert "invoice" in wrong_type
    assert "same id" in repeated
    assert (first, later) == ("paid A", "paid C")
    assert lab.marks("pay") == ["A", "C"]
    validate(lab.step_requests()[-1])


@pytest.mark.parametrize(
    "content", [b"a\0b", b"\xed\xa0\x80 lone", b"\xff\xfe\x80", b"", "<｜end▁of▁sentence｜>".encode()]
)
def test_any_bytes_are_stored_exactly_and_sent_safely(lab, content):
    run = lab.run(call("raw", hex=content.hex()))

    assert run.status == "completed"
    assert open_evidence(lab.actor, lab.events(run, "tool_result")[0].evidence).read() == content
    assert "\0" not in validate(lab.step_requests()[-1])


@pytest.mark.parametrize(
    ("limit", "cause", "steps", "looks", "raised"),
    [
        ("steps = 2", "step_limit", 2, 4, {"steps": 9}),
        ("tool_calls = 3", "tool_call_limit", 2, 3, {"tool_calls": 9}),
        ("cost_usd = 0.000001", "cost_limit", 1, 2, {"cost_usd": Decimal(1)}),
    ],
)
def test_a_limit_halts_the_run_until_it_is_raised(lab, limit, cause, steps, looks, raised):
    pairs = [[call("look", what=f"a{n}"), call("look", what=f"b{n}")] for n in range(3)]
    run = lab.run(*pairs, tables=f"[limits]\n{limit}")

    assert (run.status, run.cause, run.steps, len(lab.marks("look"))) == ("halted", cause, steps, looks)
    with pytest.raises(Conflict, match="Raise that limit"):
        lab.resume(run)
    assert lab.resume(run, **raised).status == "completed"
    assert len(lab.marks("look")) == 6


def test_a_step_takes_two_commits_and_the_same_queries_however_long_the_run(lab, monkeypatch):
    run = lab.start(*[call("look", what=f"t{n}") for n in range(60)])
    marks = []
    with CaptureQueriesContext(connection) as captured:
        monkeypatch.setattr(crashpoints, "watchers", [lambda p: p == "before_request" and marks.append(len(captured))])
        drive_until_stopped(run)

    queries = [query["sql"] for query in captured.captured_queries]
    steps = [queries[start:end] for start, end in pairwise(marks[1:])]
    assert {step.count("COMMIT") for step in steps} == {2}
    # PostgreSQL gets a commit's writes in one query. SQLite has one more when a checkpoint is due.
    assert {len(step) for step in steps} == ({16, 17} if connection.vendor == "sqlite" else {10})
