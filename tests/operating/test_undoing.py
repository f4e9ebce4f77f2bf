import pytest

from access.errors import BadInput, Conflict
from runs.engine.session import Conduct, Session
from runs.models import Attempt
from runs.operating import effects, forking, rollback
from runs.operating.briefing import briefing
from runs.operating.revising import revise
from runs.record.journal import Journal
from tests.support.agents import REFUND, budget, call, script

UNDOING = {"pay": 'undo = "refund"'}


def test_an_undoing_is_recorded_though_the_last_reply_had_no_calls(lab):
    run = lab.run(call("pay", invoice="A"), tables=REFUND + budget(6000, 'policy = "mask"'), tools=UNDOING)
    (effect,) = rollback.preview(lab.actor, run.uid, step=0).effects

    run = lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, undo=[effect.id]))

    assert (run.cause, lab.marks("refund")) == ("rolled_back", ["A"])


def test_a_stubbed_fork_cannot_free_a_real_payment_to_be_made_again(lab):
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="B"), tables=REFUND, tools=UNDOING)
    fork = lab.go_on(forking.fork(lab.actor, run.uid, step=1, stub_effects=True))
    stubbed, real = rollback.preview(lab.actor, fork.uid, step=0).effects

    with pytest.raises(BadInput, match="stubbed"):
        rollback.roll_back(lab.actor, fork.uid, step=0, undo=[real.id])
    with pytest.raises(Conflict, match="stubbed"):
        effects.allow_again(lab.actor, fork.uid, lab.events(fork, "tool_result")[0].seq, "To see")
    lab.go_on(rollback.roll_back(lab.actor, fork.uid, step=0, undo=[stubbed.id]))
    lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, resume=True))

    assert (real.undoing, lab.marks("pay"), lab.marks("refund")) == (None, ["A", "B"], [])


def test_what_the_agent_has_reversed_is_not_reversed_again(lab):
    run = lab.run(call("pay", invoice="A"), call("refund", invoice="A"), tables=REFUND, tools=UNDOING)

    _, paid = rollback.preview(lab.actor, run.uid, step=0).effects
    assert (paid.undoing, paid.why_not) == (None, "Already reversed, by the refund call of step 2")
    with pytest.raises(BadInput, match="Already reversed"):
        rollback.roll_back(lab.actor, run.uid, step=0, undo=[paid.id])


def test_the_agent_does_not_repeat_an_undoing_until_it_has_paid_again(lab):
    run = lab.run(call("pay", invoice="A"), tables=REFUND, tools=UNDOING)
    (paid,) = rollback.preview(lab.actor, run.uid, step=0).effects
    lab.brain = script(call("refund", invoice="A"), call("pay", invoice="A"), *[call("refund", invoice="A")] * 2)

    lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, undo=[paid.id], resume=True))

    assert [shown.startswith("[Not run again") for shown in lab.shown_results()] == [True, False, False, True]
    assert (lab.marks("pay"), lab.marks("refund")) == (["A", "A"], ["A", "A"])


def test_a_fork_cannot_undo_behind_its_origins_back_and_is_warned_when_the_origin_has(lab):
    run = lab.run(call("pay", invoice="A"), tables=REFUND, tools=UNDOING)
    fork = lab.go_on(forking.fork(lab.actor, run.uid, step=1))
    (paid,) = rollback.preview(lab.actor, fork.uid, step=0).effects
    assert (paid.undoing, run.uid in paid.why_not) == (None, True)

    lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, undo=[paid.id]))

    assert [change.kind for change in briefing(lab.actor, fork.uid).changes] == ["undone"]


def test_a_new_version_can_undo_what_the_last_one_did(lab):
    old = lab.run(call("pay", invoice="A"), tables=REFUND, tools=UNDOING)
    lab.brain = script(call("look", what="a"))
    run = lab.go_on(revise(lab.actor, old.uid, "Reopen the books."))

    session = Session(Journal(run), Conduct())
    assert effects.undoing_for(session, Attempt.objects.get(run=run)).tool == "refund"
