"""Loops, repeated errors, drift, phases and made-up arguments."""

import json

import pytest

from access.models import Workspace
from agentops.demo.standin import Call
from compaction.identifiers import argument_text
from compaction.wire import make_reply
from runs import curating
from runs.models import Run
from runs.record import sightings
from runs.record.repeats import SAME_ERROR_LIMIT, Repeats
from tests.support.agents import call
from tests.support.corpus import CORPUS, corpus_entries, needs_corpus

A, B = call("look", what="a"), call("look", what="b")


@pytest.mark.parametrize(
    ("steps", "halted_at"),
    [
        ([A] * 9, 3),
        ([A, B] * 9, 6),
        ([call("pay", invoice="A")] * 9, 3),
        ([Call("look", "{oops")] * 9, 3),
        ([call("search", query="zebra")] * 9, 3),
        ([call("read_ledger", topic="steps")] * 9, 3),
    ],
    ids=["same call", "two in turn", "ledger answers", "refusals", "searches", "listings"],
)
def test_the_same_fingerprint_three_times_halts_the_run(lab, steps, halted_at):
    run = lab.run(*steps)

    assert (run.status, run.cause, run.steps) == ("halted", "loop", halted_at)
    assert lab.resume(run).steps > halted_at + 2


def test_editing_and_running_the_same_tests_is_no_loop(lab):
    tests = call("write", path="test-report")
    run = lab.run(*[step for n in range(8) for step in (call("write", path=f"edit-{n}"), tests)])

    assert (run.status, lab.marks("write").count("test-report")) == ("completed", 8)


def test_a_tool_that_polls_is_exempt(lab):
    assert lab.run(*[A] * 6, tools={"look": "polls = true"}).status == "completed"


def test_a_persons_input_resets_the_counts(lab):
    def asked_again(request):
        curating.say(lab.actor, Run.objects.get().uid, "Look once more.")
        return A

    assert lab.run(A, A, asked_again, A).status == "completed"


def test_one_error_under_varying_arguments_earns_a_warning_and_then_a_halt(lab):
    run = lab.run(
        *[
            [call("write", path=f"/srv/{word}{n}") for n in range(3)]
            for word in ("aa", "bb", "cc", "dd", "ee", "ff", "gg")
        ]
    )

    warned = [b"[Warning] write keeps failing" in body for body in lab.step_requests()]
    assert warned == [False] * 3 + [True] * 3
    assert (run.status, run.cause) == ("halted", "same_error")


def test_redoing_what_a_milestone_lists_as_done_is_recorded_and_the_milestone_is_appended(lab):
    march, april = call("look", what="march"), call("look", what="april")
    run = lab.run([march, april], call("milestone", done=["Checked March"], remaining=["April"]), april, march)

    (drift,) = lab.events(run, "drift")
    assert (drift.step, drift.payload.milestone) == (4, lab.events(run, "milestone")[0].seq)
    assert lab.last_prompt()[-1]["content"].startswith("[Drift] That look call redid work")
    assert lab.last_prompt()[-1]["content"].endswith('{"done":["Checked March"],"remaining":["April"]}')


def test_a_milestone_can_only_narrow_what_the_phase_allows(lab):
    def milestone(**more):
        return call("milestone", done=[], remaining=[], **more)

    allowed = {"study": ["look", "raw"], "act": ["look", "pay"], "file": ["write"]}
    phases = "".join(f"[phases.{name}]\ntools = {tools}\n" for name, tools in allowed.items())
    steps = [
        (call("pay", invoice="early"), "The phase study does not allow pay"),
        (milestone(allowed_next_actions=["pay"]), "can only narrow"),
        (milestone(phase="file"), "only act can follow"),
        (milestone(allowed_next_actions=["raw"]), "Recorded."),
        (A, "Your latest milestone does not allow look"),
        (milestone(phase="act"), "Recorded."),
        (call("pay", invoice="due"), "paid due"),
    ]
    lab.run([step for step, _ in steps], tables=phases)

    assert all(words in shown for (_, words), shown in zip(steps, lab.shown_results(), strict=True))
    assert (lab.marks("pay"), lab.marks("look")) == (["due"], [])


def test_a_grounded_argument_must_stand_exactly_in_a_result_or_the_users_words(lab):
    statement = b'{"lines": "open:\\nINV-100 156.20\\nINV-2-B 4123\\ntotal 1,250.00, credit -900\\nrow,7,310,x"}'
    attempts = [
        ({"invoice": "INV-100", "amount": 156.2}, True),
        ({"invoice": "INV-55", "amount": 4123}, True),
        ({"invoice": "INV-10", "amount": 156.2}, False),
        ({"invoice": "INV-2", "amount": 4123}, False),
        ({"invoice": "INV-2-B", "amount": 12}, False),
        ({"invoice": "inv-100", "amount": 4123}, False),
        *(({"invoice": "INV-100", "amount": amount}, False) for amount in (250, 1, 900)),
        *(({"invoice": "INV-100", "amount": amount}, True) for amount in (1250, -900, 310)),
        ({"invoice": "INV-ECHO", "amount": 4123}, False),
    ]
    lab.run(
        [call("raw", hex=statement.hex()), call("look", what="INV-ECHO")],
        [call("pay", **arguments) for arguments, _ in attempts],
        goal="Pay what is open, and INV-55.",
        tools={"pay": 'grounded = ["invoice", "amount"]'},
    )

    assert [shown.startswith("paid") for shown in lab.shown_results()[2:]] == [passes for _, passes in attempts]
    assert "The value of amount must appear exactly" in lab.shown_results()[6]


def calls_of(entry):
    """Each call of a corpus file as its step, name, arguments, output and whether it failed."""
    text = (CORPUS / entry["file"]).read_text()
    if entry["format"] == "deepseek-harness":
        asked = {}
        for event in map(json.loads, text.splitlines()):
            if event["type"] == "tool/call":
                asked[event["data"]["callId"]] = (len(asked) + 1, event["data"]["name"], event["data"]["arguments"])
            elif event["type"] == "tool/result":
                (block,) = event["data"]["message"]["content"]
                yield *asked[block["toolCallId"]], json.dumps(block["content"]), bool(block.get("isError"))
        return
    data = json.loads(text)
    messages = data if isinstance(data, list) else data.get("messages") or data["values"]["messages"]
    asked = {}
    for step, message in enumerate(messages):
        for made in message.get("tool_calls") or ():
            function = made.get("function") or {"name": made["name"], "arguments": json.dumps(made["args"])}
            asked[made["id"]] = (step, function["name"], function["arguments"])
        if message.get("tool_call_id") in asked:
            output = str(message["content"])
            failed = output.startswith("Error") or (output.startswith("<returncode>") and output[12] != "0")
            yield *asked[message["tool_call_id"]], output, failed


@needs_corpus
def test_no_deepseek_run_of_the_corpus_would_have_been_halted():
    formats = ("openai-chat", "mini-swe-agent", "langchain", "deepseek-harness")
    entries = [entry for entry in corpus_entries(*formats) if "deepseek" in str(entry["model"]).lower()]
    workspace, repeated = Workspace(digest_key=b"k" * 32), 0
    assert len(entries) >= 38
    for entry in entries:
        repeats, seen, results = Repeats(), set(), 0
        for step, name, arguments, output, failed in calls_of(entry):
            mark = sightings.fingerprint(workspace, f"{name} {arguments}", output.encode())
            values = argument_text(make_reply("", "", [("", name, arguments)]).tool_calls[0]).split("\n")
            repeats.count_call(name, mark, new_to_run=mark not in seen)
            repeats.count_error(
                name, sightings.error_kind(workspace, name, output.encode(), values) if failed else 0, step
            )
            assert repeats.looping_tool is None, entry["file"]
            assert repeats.error_steps < SAME_ERROR_LIMIT, entry["file"]
            repeated += mark in seen
            results += 1
            seen.add(mark)
        assert results == entry["tool_results"], entry["file"]
    assert repeated > 20
