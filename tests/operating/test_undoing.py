import pytest

from access.errors import BadInput, Conflict
from runs.operating import effects, forking, rollback
from tests.support.agents import REFUND, budget, call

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
