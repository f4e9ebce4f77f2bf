"""What the agent keeps and looks up, and what people add to its context."""

import json
import re
from contextlib import suppress

import pytest

from access.actors import Actor
from access.errors import BadInput, Conflict, Denied
from access.models import Role
from agentops.demo.standin import Answer
from compaction.policy import Epoch, Plan, Policy
from runs import actions, curating
from runs.engine.foreground import drive_until_stopped
from runs.models import Checkpoint, Run
from runs.record.prompts import request_answered_by, request_at_step
from runs.record.verify import verify_run
from tests.support.agents import RULE, budget, call, filler, last_result
from tests.support.deepseek import true_tokens, validate


def ref_in(request):
    return re.search(r"ev_\w+", last_result(request))[0]


def pausing(lab):
    """A step after which the run is paused."""

    def step(request):
        actions.pause(lab.actor, Run.objects.latest("pk").uid)
        return call("look", what="breather")

    return step


def section(lab, heading):
    return next(message["content"] for message in lab.last_prompt() if message["content"].startswith(heading))


def test_notes_pins_and_the_milestone_outlast_compactions_whose_summaries_are_empty(lab):
    def keep(request):
        ref = ref_in(request)
        row = lab.text(ref).splitlines()[400]
        return [
            call("note", kind="constraint", text="The API takes 10 calls a minute.", ref=ref),
            call("note", kind="why_not", text="Exports are stale."),
            call("note", kind="pin", ref=ref, text=row),
            call("note", kind="pin", ref=ref),
            call("note", kind="pin", ref=ref, text="not there"),
        ]

    milestone = call("milestone", done=["Read the rates"], remaining=["Pay INV-77"], open_questions=["Which currency?"])
    run = lab.run(
        call("look", what="rates", lines=900),
        keep,
        call("look", what="INV-77"),
        milestone,
        *filler(60),
        summary="",
        tables=budget(6000),
    )

    outcomes = [event.payload.outcome for event in lab.events(run, "tool_result") if event.payload.tool == "note"]
    assert outcomes == ["ok", "ok", "ok", "refused", "refused"]
    assert run.compactions >= 5
    state, earlier = section(lab, "[Current state]"), section(lab, "[Earlier steps]")
    assert re.search(r"which are not rules:\n- step 2 constraint: The API takes 10 calls a minute. \(from ev_", state)
    assert "why_not: Exports are stale." in state
    assert '{"done":["Read the rates"],"remaining":["Pay INV-77"],"open_questions":["Which currency?"]}' in state
    assert "rates row 400 amount=" in earlier
    assert re.search(r"remaining work needs:\nev_\w+: INV-77 row 0 amount=\d+", earlier)
    assert Checkpoint.objects.filter(reason="phase").count() == 1
    assert verify_run(run) is None


def test_search_reaches_trimmed_output_and_compacted_history(lab):
    searches = [
        call("search", query="RATES 4321"),
        call("search", query='"Thinking about step 2."'),
        call("search", query="xyzzy"),
    ]
    run = lab.run(call("look", what="rates", lines=9000), *filler(30), searches, tables=budget(6000))

    in_output, in_history, nowhere = lab.shown_results()[-3:]
    assert run.compactions > 1
    assert f"step 1 look {lab.events(run, 'tool_result')[0].evidence} offset" in in_output
    assert "model_reply" in in_history
    assert nowhere == "[No matches]"


def test_a_tools_declared_fields_are_shown_and_the_rest_is_read_by_path(lab):
    content = json.dumps({"rows": [{"id": n} for n in range(500)], "deep": {"total": 91}})
    by_path = lambda request: call("read_evidence", ref=ref_in(request), path="rows[250]")  # noqa: E731
    run = lab.run(call("raw", hex=content.encode().hex()), by_path, tools={"raw": 'show = ["deep.total"]'})

    preview, page = lab.shown_results()
    assert preview.endswith("\ndeep.total = 91")
    assert page.endswith('\n{"id":250}')
    assert request_at_step(run, 3).exact


def test_only_a_guides_description_is_resident_until_it_is_loaded_whole(lab):
    guide = "Refund within thirty days. " * 250
    lab.folder.mkdir()
    (lab.folder / "refunds.md").write_text(guide)
    tables = budget(16_000) + '[guides.refunds]\nfile = "refunds.md"\ndescription = "How to refund"'
    lab.run(call("load_guide", name="refunds"), tables=tables)

    assert b"refunds: How to refund." in lab.step_requests()[0]
    assert b"thirty days" not in lab.step_requests()[0]
    assert lab.shown_results() == [guide]


def test_a_persons_message_and_rule_are_appended_after_open_results_and_then_carried(lab):
    def speak(request):
        run_id = Run.objects.get().uid
        curating.say(lab.actor, run_id, "Leave account 72 alone.")
        curating.add_rule(lab.actor, run_id, "Round half up.")
        return [call("look", what="a"), call("look", what="b")]

    run = lab.run(speak, *filler(40), summary="", tables=budget(5000))

    first, second, *later = lab.step_requests()
    assert second.startswith(first[:-2])
    assert [message["role"] for message in json.loads(second)["messages"][2:]] == [
        "assistant",
        "tool",
        "tool",
        "user",
        "user",
    ]
    for body in (second, *later):
        validate(body)
        assert all(words in body for words in (b"Leave account 72 alone.", b"Round half up."))
    assert run.compactions >= 5
    assert lab.last_prompt()[0]["content"].endswith(f"- {RULE}\n- Round half up.")


def test_a_message_sent_during_the_final_answer_is_still_heard(lab):
    def brain(request):
        if len(request["messages"]) == 2:
            curating.say(lab.actor, run.uid, "One more thing.")
        return Answer("Done.")

    run = lab.start()
    lab.brain = brain

    assert drive_until_stopped(run).steps == 2
    assert lab.last_prompt()[-1]["content"] == "One more thing."


@pytest.mark.parametrize("policy", ["structured", "truncate"])
def test_every_message_that_is_accepted_is_shown_whole(lab, policy):
    run = lab.run(*filler(5), pausing(lab), tables=budget(4000, f'policy = "{policy}"'))
    accepted = []
    with suppress(Conflict):
        for number in range(12):
            curating.say(lab.actor, run.uid, text := f"Message {number}. " + "Mind the accounts, please. " * 30)
            accepted.append(text.strip())
    lab.resume(run)

    assert 2 < len(accepted) < 12
    assert [message["content"] for message in lab.last_prompt() if message["content"].startswith("Message")] == accepted


class Careless(Policy):
    def plan(self, context):
        return None


class Nagging(Policy):
    def notice(self, context):
        return "Hurry."


class Orphaning(Policy):
    def plan(self, context):
        return Plan("budget", 0) if len(context.messages) > 2 else None

    def rebuild(self, context, plan, summaries):
        return Epoch([message for message in context.messages if message.kind != "reply"], [])


class Lawless(Orphaning):
    def rebuild(self, context, plan, summaries):
        return Epoch(context.messages[1:], [])


class Raising(Policy):
    def plan(self, context):
        raise KeyError("oops")


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("Careless", "over the budget"),
        ("Orphaning", "without its call"),
        ("Lawless", "a rule"),
        ("Raising", "KeyError"),
        ("Nagging", "budget"),
    ],
)
def test_no_policy_can_make_a_request_that_is_invalid_or_over_budget_or_hang_the_run(lab, policy, words):
    run = lab.run(*filler(12), tables=budget(3000, f'policy = "{__name__}:{policy}"'))

    assert (run.status in ("halted", "failed"), run.head_seq < 100) == (True, True)
    assert words in lab.why(run)
    assert all(true_tokens(validate(body)) <= 3000 and RULE.encode() in body for body in lab.step_requests())


def test_a_note_becomes_a_rule_only_by_a_person_and_only_if_it_fits(lab):
    run = lab.run(
        call("note", kind="constraint", text="Totals exclude VAT."),
        pausing(lab),
        *filler(15),
        tables=budget(5000, "rules_tokens = 30"),
    )
    note = lab.events(run, "note")[0].seq
    with pytest.raises(Denied):
        curating.promote_note(Actor(lab.actor.workspace, Role.REVIEWER, "u_r"), run.uid, note)
    for _ in range(2):
        curating.promote_note(lab.actor, run.uid, note)
    with pytest.raises(BadInput, match="holds 30"):
        curating.add_rule(
            lab.actor, run.uid, "Check each total against the ledger, and then against the bank statement."
        )

    lab.resume(run)
    assert lab.last_prompt()[0]["content"].endswith(f"Rules:\n- {RULE}\n- Totals exclude VAT.")


def test_an_operator_previews_and_triggers_a_compaction_and_a_reviewer_corrects_it(lab):
    run = lab.run(*filler(6), pausing(lab), pausing(lab), *filler(30)[6:], summary="All is paid.", tables=budget(9000))
    sent = len(lab.model.requests)

    preview = curating.preview_compaction(lab.actor, run.uid)
    assert (lab.fresh(run).head_seq, len(lab.model.requests)) == (run.head_seq, sent)
    assert preview.tokens_after < preview.tokens_before
    assert preview.cost_usd > preview.saving_a_step_usd > 0

    curating.request_compaction(lab.actor, run.uid)
    run = lab.resume(run)
    epoch = lab.events(run, "epoch")[-1]
    assert (epoch.payload.cause, run.compactions) == ("operator", 1)
    assert epoch.payload.fates[:-2] == preview.fates[: len(epoch.payload.fates) - 2]

    reviewer = Actor(lab.actor.workspace, Role.REVIEWER, "u_r")
    dropped = lab.events(run, "tool_result")[0]
    curating.restore(reviewer, run.uid, epoch.seq, dropped.seq)
    curating.correct_summary(reviewer, run.uid, epoch.payload.summary_seqs[0], "Nothing is paid yet.")
    before = len(lab.step_requests())
    run = lab.resume(run)

    assert run.compactions > 1
    assert lab.step_requests()[before].startswith(lab.step_requests()[before - 1][:-2])
    assert b"Nothing is paid yet." in lab.step_requests()[before]
    assert "as a person corrected the summary:\nNothing is paid yet." in section(lab, "[Earlier steps]")
    assert lab.text(dropped.evidence) in section(lab, "[Earlier steps]")
    assert [request_at_step(run, n + 1).body for n in range(run.steps)] == lab.step_requests()


def test_a_person_can_write_the_summary_that_failed(lab):
    run = lab.run(*filler(14), pausing(lab), *filler(28)[14:], summary="", tables=budget(6000))
    curating.correct_summary(lab.actor, run.uid, lab.events(run, "summary")[0].seq, "The first tables were fine.")

    assert lab.resume(run).compactions > run.compactions
    assert "The first tables were fine." in section(lab, "[Earlier steps]")


def test_after_a_recorded_pause_of_days_the_rewrite_is_free(lab, monkeypatch):
    run = lab.run(*filler(14), pausing(lab), tables=budget(16_000))
    assert run.compactions == 0
    monkeypatch.setattr("runs.record.journal.now_ms", lambda: run.updated_ms + 3 * 86_400_000)

    assert lab.events(lab.resume(run), "epoch")[-1].payload.cause == "cold"


def test_a_summary_in_parts_is_recorded_and_rebuilt_part_by_part(lab):
    run = lab.run(*filler(22), tables=budget(9000, "summary_window_tokens = 3500"))

    epoch = lab.events(run, "epoch")[1].payload
    asked = [request_answered_by(run, event) for event in lab.events(run, "summary")]
    assert len(epoch.summary_seqs) > 2
    assert all(request.exact and true_tokens(validate(request.body)) <= 3500 for request in asked)


@pytest.mark.parametrize(
    "options",
    ['policy = "truncate"', 'policy = "mask"\nkeep_results = 2', 'policy = "summarize"\nsummarize_at_tokens = 500'],
)
def test_the_baselines_run_live_within_their_budget(lab, options):
    run = lab.run(*filler(15), call("look", what="huge", lines=9000), tables=budget(4000, options))

    assert (run.status, run.compactions > 1) == ("completed", True)
    assert all(true_tokens(validate(body)) <= 4000 and RULE.encode() in body for body in lab.step_requests())
    assert b"read_evidence" not in lab.step_requests()[0]
    assert all(request_at_step(run, n + 1).exact for n in range(run.steps))
