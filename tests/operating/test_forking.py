import json

import pytest

from access.errors import BadInput, Conflict
from access.transactions import write_transaction
from evidence.models import Evidence
from runs import actions, curating
from runs.models import Attempt, InboxItem, Run, StoredEvent
from runs.operating import revising
from runs.operating.drill import drill
from runs.operating.forking import fork
from runs.operating.moving import Move
from runs.record import projections
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from runs.review import approvals
from tests.support.agents import RULE, budget, call, filler, script
from tests.support.deepseek import validate

STEPS = [*filler(4, lines=1), call("pay", invoice="A"), call("look", what="last")]


def forked(lab, run, **choices):
    return lab.go_on(fork(lab.actor, run.uid, **choices))


def test_a_fork_shares_the_record_pays_for_its_own_steps_and_does_not_pay_again(lab):
    origin = lab.run(*STEPS)
    evidence = Evidence.objects.count()

    run = fork(lab.actor, origin.uid, step=3, reason="What if")
    assert fork(lab.actor, origin.uid, step=3, reason="What if") == run
    assert (StoredEvent.objects.filter(run=run).count(), Evidence.objects.count() - evidence) == (2, 1)
    assert (run.steps, run.cost_usd, run.input_tokens) == (3, 0, 0)
    run = lab.go_on(run)

    assert (run.status, run.steps, lab.marks("pay")) == ("completed", 7, ["A"])
    assert lab.shown_results()[4].startswith(f"[Not run again: step 5 of {origin.uid}")
    assert f'in {origin.uid}, step 5 pay {{"invoice": "A"}}' in lab.last_words()
    own = [event.payload.cost_usd for event in lab.events(run, "model_reply")[3:]]
    assert (run.cost_usd, lab.fresh(origin).cost_usd) == (sum(own), origin.cost_usd)
    assert [event.seq for event in lab.events(run)] == list(range(1, run.head_seq + 1))
    assert lab.events(run)[: run.origin_seq] == lab.events(origin)[: run.origin_seq]
    assert (verify_run(run), drill(lab.actor, run.uid).failures) == (None, [])
    assert all(request_at_step(run, step + 1).exact for step in range(7))

    StoredEvent.objects.filter(run=origin, seq=3).update(at_ms=1)
    assert verify_run(run).seq == 3


def test_the_origin_does_not_repeat_what_its_fork_paid(lab):
    origin = lab.run(*STEPS, tables="[limits]\nsteps = 3")
    forked(lab, origin, step=3, limits=actions.NewLimits(steps=20))

    assert (lab.resume(origin, steps=20).status, lab.marks("pay")) == ("completed", ["A"])


def test_with_another_goal_model_instructions_and_policy(lab):
    origin = lab.run(*STEPS)
    move = Move(model="deepseek-v4-pro", policy="truncate")
    run = forked(lab, origin, step=2, goal="Reopen the books.", instructions="You audit.", move=move)

    sent = json.loads(lab.step_requests()[-1])
    system, goal = (message["content"] for message in sent["messages"][:2])
    assert (run.status, run.model, sent["model"]) == ("completed", "deepseek-v4-pro", "deepseek-v4-pro")
    assert (system.startswith("You audit."), RULE in system) == (True, True)
    assert goal.startswith("Reopen the books.")
    assert "Close the books" not in lab.last_words()
    assert "read_evidence" not in [tool["function"]["name"] for tool in sent["tools"]]
    validate(lab.step_requests()[-1])
    for bad in (Move(model="no model"), Move(policy="best"), Move(endpoint="moon")):
        with pytest.raises(BadInput):
            fork(lab.actor, origin.uid, step=2, move=bad)
    assert Run.objects.count() == 2


def test_stubbed_effects_give_the_recorded_result_touch_nothing_and_block_nothing(lab):
    origin = lab.run(*STEPS, tools={"pay": 'unique = "agent"\napproval = { when = "amount > 50" }'})
    lab.brain = script(*STEPS, call("pay", invoice="B", amount=99), call("write", path="a"), call("pay", invoice="C"))

    run = forked(lab, origin, step=3, stub_effects=True)
    assert lab.shown_results()[4] == "paid A"
    assert lab.shown_results()[6].startswith("[Stubbed]")
    again = forked(lab, run, step=6)

    assert (run.status, again.status, lab.marks("pay"), lab.marks("write")) == ("completed", "completed", ["A"], [])
    lab.brain = script(*STEPS, call("pay", invoice="C"))
    forked(lab, origin, step=6)
    assert lab.marks("pay") == ["A", "C"]


def test_a_fork_of_a_fork_carries_failures_effects_and_evidence_through_compactions(lab):
    opening = [call("write", path="/srv/out"), call("pay", invoice="A"), call("look", what="needle")]
    origin = lab.run(*opening, tables=budget(5000))
    ref = lab.events(origin, "tool_result")[2].evidence
    first = forked(lab, origin, step=3)
    lab.brain = script(
        *opening, *filler(20), [call("read_evidence", ref=ref), call("search", query="needle")], summary=""
    )

    run = forked(lab, first, seq=first.origin_seq + 1)

    assert (run.status, run.compactions > 0, len(run.ancestry)) == ("completed", True, 2)
    assert all("needle row 0" in result for result in lab.shown_results()[-2:])
    assert "EACCES: /srv/out" in lab.last_words()
    assert '\n- step 2 pay {"invoice": "A"} -> paid A' in lab.last_words()
    before = [{**row, "id": 0} for row in Attempt.objects.filter(run=run).order_by("seq").values()]
    with write_transaction():
        projections.rebuild(run)
    assert [{**row, "id": 0} for row in Attempt.objects.filter(run=run).order_by("seq").values()] == before
    assert len(fork(lab.actor, run.uid, step=1).ancestry) == 1


def test_a_fork_from_before_a_rejection_asks_again(lab):
    origin = lab.run(*STEPS, tools={"pay": "approval = true"})
    approvals.reject(lab.actor, origin.uid, InboxItem.objects.get().seq, "No")
    origin = lab.go_on(origin)

    assert forked(lab, origin, step=4).cause == "approval"
    lab.brain = script(*STEPS[:5], STEPS[4])
    assert forked(lab, origin, step=5).status == "completed"
    assert lab.shown_results()[-1].startswith("Error: [Not run: a person rejected")


def test_a_new_version_starts_from_the_handoff_with_the_rules_and_the_ledger(lab):
    milestone = call("milestone", done=["July is reconciled"], remaining=["Check August"])
    steps = [call("look", what="history"), call("pay", invoice="A"), milestone, call("pay", invoice="B", amount=99)]
    old = lab.run(*steps, tools={"pay": 'approval = { when = "amount > 50" }'})
    curating.add_rule(lab.actor, old.uid, "Round half up.")
    approvals.reject(lab.actor, old.uid, InboxItem.objects.get().seq, "Duplicate")
    actions.pause(lab.actor, old.uid)
    handoff = revising.draft(lab.actor, old.uid).handoff
    assert (handoff.accepted, handoff.open) == ("- July is reconciled", "- Check August")
    assert "Duplicate" in handoff.rejected

    run = revising.revise(lab.actor, old.uid, "Reopen the books.", reason="Scope changed")
    assert revising.revise(lab.actor, old.uid, "Reopen the books.") == run
    with pytest.raises(Conflict, match=run.uid):
        revising.revise(lab.actor, old.uid, "Something else.")
    lab.brain = script(call("pay", invoice="A"), call("pay", invoice="B", amount=99))
    run = lab.go_on(run)

    assert (lab.fresh(old).status, lab.fresh(old).cause) == ("cancelled", "superseded")
    assert (run.status, run.revision, lab.marks("pay")) == ("completed", 2, ["A"])
    system, goal = (message["content"] for message in lab.last_prompt()[:2])
    assert (RULE in system, "Round half up." in system) == (True, True)
    assert ("supersedes the earlier goal" in goal, "Accepted:\n- July is reconciled" in goal) == (True, True)
    assert 'happened before, and stand; do not repeat them:\n- step 2 pay {"invoice": "A"}' in goal
    assert "history row" not in lab.last_words()
    assert "Close the books" not in lab.last_words()
    assert (verify_run(run), verify_run(lab.fresh(old))) == (None, None)
