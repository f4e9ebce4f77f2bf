import json
import re
import threading
from decimal import Decimal

import pytest

from access.errors import Conflict
from runs import actions, curating
from runs.engine import leases, relatives, sweeper
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import InboxItem, Run
from runs.operating import rollback
from runs.record.verify import verify_run
from runs.review import approvals, findings
from tests.support.agents import RULE, budget, call, filler, script
from tests.support.deepseek import validate

TABLES = """
[inputs.month]
default = "2026-07"
[subtasks.sales]
description = "Sales"
instructions = "child.md"
tools = ["look"]
[subtasks.payer]
description = "Payments"
instructions = "child.md"
tools = ["look", "pay"]
steps = 5
"""


def delegate(subtask, goal, **more):
    return call("delegate", subtask=subtask, goal=goal, **more)


def result(lab, **changes):
    def step(request):
        goal = request["messages"][1]["content"]
        child = next(
            run for run in Run.objects.exclude(subtask="").order_by("-pk") if goal.startswith(lab.text(run.title_ref))
        )
        fields = {
            "metric": "sales",
            "period": re.search(r"2026-\d\d", goal)[0],
            "current_value": 2,
            "comparison_value": 1,
            "explanation": f"Result of {goal.split()[0]}",
            "confidence": "high",
            "source_refs": [lab.events(child, "tool_result")[0].evidence],
            "unresolved_issues": [],
            "requested_decisions": [],
        }
        return call("submit_result", **fields | changes)

    return step


def start(lab, *steps, children, tables="", **agent):
    """`children` has the steps for each goal."""
    lab.folder.mkdir(exist_ok=True)
    (lab.folder / "child.md").write_text("You are a subtask.")
    run = lab.start(*steps, summary="", top='period = "month"', tables=TABLES + tables, **agent)
    brains = {"Close": lab.brain, **{goal: script(*steps) for goal, steps in children.items()}}
    lab.brain = lambda request: brains[request["messages"][1]["content"].split()[0]](request)
    return run


def children_of(run):
    return list(run.offspring.order_by("origin_seq").select_related("workspace"))


def requests_of(lab, goal):
    bodies = [json.loads(body) for body in lab.step_requests()]
    return [body for body in bodies if body["messages"][1]["content"].startswith(goal)]


def drive_once(run):
    drive(leases.acquire(run.uid), Conduct())


def test_subtasks_run_side_by_side_with_only_their_own_and_only_results_come_back(lab):
    together = threading.Barrier(2, timeout=20)

    def meet(what):
        return lambda request: (together.wait(), call("look", what=what))[1]

    children = {
        "north": [meet("secret-n"), call("pay", invoice="X"), result(lab)],
        "south": [meet("secret-s"), result(lab)],
    }
    asked = [delegate("sales", "north"), delegate("sales", "south", period="2026-06")]
    run = lab.go_on(start(lab, asked, *filler(20), children=children, tables=budget(6000)))

    north, south = children_of(run)
    assert [each.status for each in (run, north, south)] == ["completed"] * 3
    first = requests_of(lab, "north")[0]
    assert first["messages"][0]["content"] == f"You are a subtask.\n\nRules:\n- {RULE}"
    assert {"pay", "delegate"}.isdisjoint(tool["function"]["name"] for tool in first["tools"])
    assert lab.marks("pay") == []
    assert '"month":"2026-06"' in requests_of(lab, "south")[0]["messages"][1]["content"]
    parents = json.dumps(requests_of(lab, "Close"))
    assert ("secret" in parents, run.compactions > 0) == (False, True)
    assert all(f"Result of {goal}" in lab.last_words() for goal in children)
    own = [*lab.events(run, "model_reply"), *lab.events(run, "summary")]
    assert run.cost_usd == sum(event.payload.cost_usd for event in own) + north.cost_usd + south.cost_usd
    assert lab.state(north).limits.cost_usd + lab.state(south).limits.cost_usd < Decimal("3.34")
    assert [verify_run(each) for each in (run, north, south)] == [None] * 3
    for body in lab.step_requests():
        validate(body)


def test_a_result_that_breaks_the_contract_goes_back_to_the_child(lab):
    run = start(lab, delegate("sales", "north"), children={})
    foreign = lab.state(run).goal.ref
    bad = [result(lab, confidence="sure"), result(lab, period="2025-01"), result(lab, source_refs=[foreign])]
    parent = lab.brain
    child = script(call("look", what="a"), *bad, result(lab))
    lab.brain = lambda request: (child if "subtask." in request["messages"][0]["content"] else parent)(request)

    assert lab.go_on(run).status == "completed"
    errors = [m["content"] for m in requests_of(lab, "north")[-1]["messages"] if m["role"] == "tool"][1:]
    for words, error in zip(["'sure' is not one of", "period 2026-07", "no such reference"], errors, strict=True):
        assert words in error
    assert "Error" not in lab.last_words()


def test_one_failed_subtask_is_rerun_alone_and_then_waits_for_a_person(lab):
    children = {
        "north": [call("look", what="n"), result(lab)],
        "south": [call("look", what="s"), call("pay", invoice="A")],
    }
    run = lab.go_on(start(lab, [delegate("sales", "north"), delegate("payer", "south")], children=children))

    stops = [(child.subtask, child.status, child.cause) for child in children_of(run)]
    assert stops == [("sales", "completed", ""), ("payer", "cancelled", "rerun"), ("payer", "halted", "no_result")]
    assert (run.status, run.cause, sorted(lab.marks("look")), lab.marks("pay")) == (
        "waiting",
        "subtasks",
        ["n", "s", "s"],
        ["A"],
    )
    stuck = children_of(run)[-1]
    assert InboxItem.objects.get().run == stuck
    with pytest.raises(Conflict, match="no more than its parent"):
        actions.resume(lab.actor, stuck.uid, actions.NewLimits(steps=9, cost_usd=Decimal(6)))

    for _ in range(2):
        actions.rerun(lab.actor, stuck.uid)
    run = lab.go_on(run)
    assert (len(children_of(run)), lab.marks("look").count("n")) == (4, 1)
    actions.cancel(lab.actor, children_of(run)[-1].uid, "Do without it")

    run = lab.go_on(run)
    assert (run.status, lab.shown_results()[-1]) == ("completed", "Error: The subtask was cancelled. Do without it")
    assert run.input_tokens > sum(child.input_tokens for child in children_of(run)) > 0


def test_a_phase_that_forbids_a_tool_forbids_delegating_it(lab):
    run = lab.go_on(start(lab, delegate("payer", "south"), children={}, tables='[phases.read]\ntools = ["look"]\n'))

    assert (children_of(run), "does not allow pay" in lab.shown_results()[0]) == ([], True)


def test_pause_rules_and_cancel_reach_subtasks(lab):
    run = start(lab, [delegate("sales", "north"), delegate("sales", "south")], children={})
    drive_once(run)

    def statuses():
        return [each.status for each in (lab.fresh(run), *children_of(run))]

    assert statuses() == ["waiting", "queued", "queued"]
    actions.pause(lab.actor, run.uid)
    curating.add_rule(lab.actor, run.uid, "Round half up.")
    assert (statuses(), [len(lab.state(child).rules) for child in children_of(run)]) == (["paused"] * 3, [2, 2])
    curating.retire_rule(lab.actor, run.uid, lab.state(run).rules[0].ref)
    assert [len(lab.state(child).rules) for child in children_of(run)] == [1, 1]
    actions.resume(lab.actor, run.uid)
    assert statuses() == ["queued"] * 3
    actions.cancel(lab.actor, run.uid)
    assert (statuses(), lab.state(run).delegations) == (["cancelled"] * 3, {})
    sweeper.sweep()
    assert not Run.objects.filter(owes_word=True).exists()


def test_the_sweeper_makes_up_for_word_that_a_crash_lost(lab, monkeypatch):
    children = {"north": [call("look", what="n"), result(lab)]}
    run = start(lab, [delegate("sales", "north"), delegate("sales", "south")], children=children)
    drive_once(run)
    north, south = children_of(run)

    with monkeypatch.context() as crashed:
        crashed.setattr(relatives, "pass_word", lambda run: None)
        drive_once(north)
        actions.cancel(lab.actor, run.uid)
    assert (lab.fresh(south).status, len(lab.events(run, "subtask_ended"))) == ("queued", 0)

    for _ in range(2):
        sweeper.sweep()
    assert (lab.fresh(south).status, len(lab.events(run, "subtask_ended"))) == ("cancelled", 2)


def test_a_rollback_lists_a_subtasks_payment_and_the_next_subtask_does_not_repeat_it(lab):
    children = {"south": [call("look", what="s"), call("pay", invoice="A"), result(lab)]}
    run = lab.go_on(start(lab, delegate("payer", "south"), children=children))

    (effect,) = rollback.preview(lab.actor, run.uid, step=0).effects
    run = lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, resume=True))

    assert (effect.attempt.run, len(children_of(run))) == (children_of(run)[0], 2)
    assert (run.status, lab.marks("pay")) == ("completed", ["A"])


def test_a_corrected_definition_has_only_the_subtasks_that_used_it_redone(lab):
    tables = "".join(f'[metrics.{name}]\ntitle = "T"\ndefinition = "Of {name}."\n' for name in ("sales", "costs"))
    tables += '[subtasks.mine]\ndescription = "D"\ninstructions = "child.md"\ntools = ["look"]\nmetrics = ["sales"]\n'
    both = [delegate("mine", "north"), delegate("sales", "south")]
    children = {goal: [call("look", what=goal), result(lab)] for goal in ("north", "south")}
    run = lab.go_on(start(lab, both, both, children=children, tables=tables))
    assert sorted(lab.marks("look")) == ["north", "south"]
    system = requests_of(lab, "north")[0]["messages"][0]["content"]
    assert ("Of sales." in system, "Of costs." in system) == (True, False)

    run = rollback.roll_back(lab.actor, run.uid, step=1)
    findings.correct_definition(lab.actor, "clerk", "sales", "Net of refunds.", "Wrong")
    drive_once(actions.resume(lab.actor, run.uid))
    assert "redo them and nothing else: subtasks mine." in lab.last_words()
    with pytest.MonkeyPatch.context() as late:
        # The definition changes again between the subtask's end and its report.
        late.setattr(relatives, "pass_word", lambda run: None)
        drive_once(children_of(run)[-1])
    findings.correct_definition(lab.actor, "clerk", "sales", "Gross.", "Wrong again")

    assert lab.go_on(run).status == "completed"
    assert sorted(lab.marks("look")) == ["north", "north", "north", "south"]
    assert [end.payload.again for end in lab.events(run, "subtask_ended")] == [False, False, True, False]


def test_a_reply_that_a_stalled_worker_brings_in_after_the_subtasks_end_is_counted_in_the_parent(lab):
    def stall(request):
        Run.objects.filter(subtask="sales").update(lease_until_ms=1)
        lab.brain = script()
        actions.cancel(lab.actor, (child := children_of(run)[0]).uid)
        Run.objects.filter(pk=child.pk).update(fence=99)
        return call("look", what="n")

    run = start(lab, delegate("sales", "north"), children={"north": [stall]})
    drive_once(run)
    spent = lab.fresh(run).cost_usd
    drive_once(children_of(run)[0])

    for _ in range(2):
        sweeper.sweep()
    assert lab.fresh(run).cost_usd - spent == children_of(run)[0].cost_usd > 0
    assert len(lab.events(run, "subtask_billed")) == 1


def test_a_subtasks_rejection_and_doubt_show_in_its_parents_rollback(lab):
    children = {"south": [call("pay", invoice="A", amount=99), call("pay", invoice="unsure")]}
    tools = {"pay": 'approval = { when = "amount > 50" }'}
    run = lab.go_on(start(lab, delegate("payer", "south"), children=children, tools=tools))
    (child,) = children_of(run)
    approvals.reject(lab.actor, child.uid, InboxItem.objects.get().seq, "Not ours")
    lab.go_on(run)
    with pytest.raises(Conflict, match="Settle"):
        actions.rerun(lab.actor, child.uid)

    actions.cancel(lab.actor, child.uid)
    assert (lab.go_on(run).status, "pay call took effect is not known" in lab.last_words()) == ("completed", True)
    preview = rollback.preview(lab.actor, run.uid, step=0)
    assert [(one.run_id, one.droppable, "Not ours" in one.words) for one in preview.decisions] == [
        (child.uid, False, True)
    ]
    assert "Settle that first" in preview.obstacle.words
