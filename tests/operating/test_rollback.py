import json

import pytest

from access.errors import BadInput, Conflict
from access.transactions import write_transaction
from runs import actions, curating
from runs.models import Attempt, InboxItem, Release
from runs.operating import effects, rollback
from runs.operating.drill import drill
from runs.operating.points import checkpoints
from runs.record import projections
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from runs.review import approvals
from tests.support.agents import REFUND, RULE, budget, call, filler, script
from tests.support.deepseek import validate

UNDOABLE = {"tables": REFUND, "tools": {"pay": 'undo = "refund"'}}
ASKING = {"pay": "approval = true"}


def back(lab, run, **choices):
    return rollback.roll_back(lab.actor, run.uid, **choices)


def assert_sound(lab, run):
    run = lab.fresh(run)
    assert verify_run(run) is None
    assert drill(lab.actor, run.uid).failures == []
    for step in range(1, run.steps + 1):
        request = request_at_step(run, step)
        assert request.exact
        validate(request.body)


def test_the_context_rewinds_and_the_payment_does_not(lab):
    steps = [call("look", what="first"), call("look", what="wrong"), call("pay", invoice="A")]
    run = lab.run(*steps)
    before, cost = lab.events(run), run.cost_usd

    preview = rollback.preview(lab.actor, run.uid, step=1)
    assert [(effect.attempt.tool, effect.undoing) for effect in preview.effects] == [("pay", None)]
    for _ in range(2):
        run = back(lab, run, step=1, reason="It read the wrong table", seen=preview.run.head_seq)
    assert (run.status, run.cause, run.steps, run.cost_usd) == ("paused", "rolled_back", 4, cost)
    lab.brain = script(steps[0], call("look", what="right"), steps[2])
    run = lab.resume(run)

    assert (run.status, run.steps, lab.marks("pay")) == ("completed", 7, ["A"])
    assert lab.events(run)[: len(before)] == before
    assert len(lab.events(run, "rolled_back")) == 1
    told = lab.last_words()
    assert "wrong row" not in told
    assert "It read the wrong table" in told
    assert 'stand; do not repeat them:\n- step 3 pay {"invoice": "A"} -> paid A' in told
    assert lab.shown_results()[-1].startswith("[Not run again: step 3")
    # The prompt up to the point is one that the provider has cached.
    assert lab.step_requests()[4].startswith(lab.step_requests()[1][:-2])
    assert_sound(lab, run)


def test_every_checkpoint_and_event_is_a_point_that_gives_a_valid_request(lab):
    run = lab.run([call("look", what="a"), call("pay", invoice="A"), call("write", path="b")], call("look", what="c"))
    points = sorted({*checkpoints(run).values_list("seq", flat=True), *range(1, run.head_seq - 2, 2)})
    lab.brain = script()

    for seq in points:
        run = lab.go_on(back(lab, run, seq=seq, resume=True))
        assert run.status == "completed"
    assert (lab.marks("pay"), lab.marks("write")) == (["A"], ["b"])
    assert any(b"No result: the run was taken up again" in body for body in lab.step_requests())
    assert_sound(lab, run)


def test_notes_and_milestones_rewind_past_a_compaction_and_the_branch_can_be_returned_to(lab):
    note = call("note", kind="constraint", text="Rates are in cents")
    milestone = call("milestone", done=["the wrong turn"], remaining=["more"], allowed_next_actions=["look"])
    run = lab.run(*filler(2), note, milestone, *filler(16)[2:], tables=budget(5000))
    compactions, last = run.compactions, run.steps - 1
    assert compactions

    lab.brain = script(*filler(2), call("search", query="cents"), call("write", path="a"), *filler(16)[2:])
    run = lab.go_on(back(lab, run, step=2, resume=True))

    assert (run.status, lab.marks("write"), run.compactions > compactions) == ("completed", ["a"], True)
    after = b"".join(lab.step_requests()[last + 1 :])
    assert b"Rates are" not in after
    assert b"wrong turn" not in after
    assert not lab.events(run, "drift")

    run = lab.go_on(back(lab, run, step=last, resume=True))
    assert "Rates are in cents" in lab.last_words()
    assert_sound(lab, run)


def test_decisions_since_are_kept_unless_dropped(lab):
    run = lab.run(*filler(2), call("pay", invoice="A"), tools=ASKING)
    curating.say(lab.actor, run.uid, "Leave account 72 alone.")
    curating.say(lab.actor, run.uid, "A slip of the hand.")
    curating.add_rule(lab.actor, run.uid, "Round half up.")
    curating.add_rule(lab.actor, run.uid, "Round down.")
    curating.retire_rule(lab.actor, run.uid, lab.state(run).rules[0].ref)

    decisions = rollback.preview(lab.actor, run.uid, step=1).decisions
    assert len(decisions) == 5
    drop = [d.event.seq for d in decisions if any(words in d.words for words in ("slip", "Round down", "retired"))]
    with pytest.raises(BadInput, match="not a decision"):
        back(lab, run, step=1, drop=[1])
    lab.brain = script(*filler(1))
    run = lab.go_on(back(lab, run, step=1, drop=drop, resume=True))

    told, system = lab.last_words(), lab.last_prompt()[0]["content"]
    assert ("Leave account 72" in told, "slip" in told, "Round down" in told) == (True, False, False)
    assert ("Round half up." in system, RULE in system) == (True, True)
    assert not InboxItem.objects.exists()


@pytest.mark.parametrize("dropped", [True, False])
def test_a_rejection_that_is_dropped_is_asked_for_again_and_stays_in_the_record(lab, dropped):
    run = lab.run(call("look", what="a"), call("pay", invoice="A"), tools=ASKING)
    approvals.reject(lab.actor, run.uid, InboxItem.objects.get().seq, "Not ours")
    run = lab.go_on(run)
    (rejection,) = lab.events(run, "approval_decided")

    run = lab.go_on(back(lab, run, step=1, drop=[rejection.seq] * dropped, resume=True))

    if dropped:
        approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq)
        run = lab.go_on(run)
    assert (run.status, lab.marks("pay"), "Not ours" in lab.last_words()) == ("completed", ["A"] * dropped, not dropped)
    assert lab.events(run, "approval_decided")[0] == rejection


def test_an_undone_payment_may_be_made_again_and_one_that_could_not_be_undone_may_not(lab):
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="final"), call("pay", invoice="B"), **UNDOABLE)
    listed = rollback.preview(lab.actor, run.uid, step=0).effects
    assert [effect.undoing.arguments["invoice"] for effect in listed] == ["B", "final", "A"]

    run = lab.go_on(back(lab, run, step=0, undo=[effect.id for effect in listed[1:]]))
    assert (run.status, run.cause, run.steps, lab.marks("refund")) == ("paused", "rolled_back", 4, ["A"])
    run = lab.resume(run)

    assert (run.status, lab.marks("pay")) == ("completed", ["A", "final", "B", "A"])
    assert "[Undone] An operator has reversed the pay call of step 1" in lab.last_words()
    assert 'still stands. refund {"invoice": "final"} -> Error: ValueError: too late' in lab.last_words()
    again = rollback.preview(lab.actor, run.uid, step=0).effects
    assert [effect.attempt.step for effect in again] == [5, 3, 2]
    lab.go_on(back(lab, run, step=0, undo=[again[0].id]))
    assert lab.marks("refund") == ["A", "A"]

    def tables():
        return [{**row, "id": 0} for row in Attempt.objects.order_by("seq").values()], [*Release.objects.values()]

    before = tables()
    with write_transaction():
        projections.rebuild(lab.fresh(run))
    assert tables() == before
    assert_sound(lab, run)


def test_an_undoing_needs_its_own_tools_approval(lab):
    run = lab.run(call("pay", invoice="A"), tables=REFUND + "approval = true\n", tools=UNDOABLE["tools"])
    (effect,) = rollback.preview(lab.actor, run.uid, step=0).effects

    run = lab.go_on(back(lab, run, step=0, undo=[effect.id]))
    assert (run.cause, lab.marks("refund")) == ("approval", [])
    with pytest.raises(BadInput, match="cannot be edited"):
        approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq, arguments='{"invoice": "B"}')
    approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq)

    assert (lab.go_on(run).cause, lab.marks("refund")) == ("rolled_back", ["A"])


def test_a_person_allows_a_completed_call_once_more_and_it_gets_a_new_key(lab):
    run = lab.run(call("upsert", name="x"), call("upsert", name="x"))
    blocked = lab.events(run, "tool_result")[1]
    with pytest.raises(BadInput, match="reason"):
        effects.allow_again(lab.actor, run.uid, blocked.seq, " ")
    for _ in range(2):
        effects.allow_again(lab.actor, run.uid, blocked.seq, "The first was lost")
    lab.brain = script(*[call("upsert", name="x")] * 4)
    lab.go_on(curating.say(lab.actor, run.uid, "Try again."))

    first, second = lab.marks("upsert")
    assert first.split()[1] != second.split()[1]


def test_it_is_refused_while_something_is_unknown_or_has_changed_since_the_preview(lab):
    run = lab.start(call("look", what="a"), call("pay", invoice="unsure"))
    with pytest.raises(Conflict, match="nothing since"):
        back(lab, run, step=0)
    run = lab.go_on(run)
    assert "Settle that first" in rollback.preview(lab.actor, run.uid, step=1).obstacle.words
    with pytest.raises(Conflict, match="Settle"):
        back(lab, run, step=1)
    actions.settle(lab.actor, run.uid, lab.events(run, "tool_call")[-1].seq, "happened")
    with pytest.raises(Conflict, match="Pause it first"):
        back(lab, run, step=1)
    actions.pause(lab.actor, run.uid)
    with pytest.raises(Conflict, match="moved on"):
        back(lab, run, step=1, seen=run.head_seq)

    assert len(rollback.preview(lab.actor, run.uid, step=1).effects) == 1
    run = lab.go_on(back(lab, run, step=1, resume=True))
    assert (run.status, lab.marks("pay")) == ("completed", ["unsure"])
    assert json.loads(lab.step_requests()[-1])["messages"][-1]["content"].startswith("[Not run again")
