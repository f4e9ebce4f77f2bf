import json

import pytest

from access.accounts import set_member
from access.actors import actor_for
from access.errors import BadInput, Conflict, Denied
from access.models import Role
from access.transactions import write_transaction
from runs import actions
from runs.agents.conditions import parse_condition
from runs.agents.folder import read_folder
from runs.clock import now_ms
from runs.engine.foreground import drive_until_stopped
from runs.record import projections
from runs.record.verify import verify_run
from runs.review import approvals, items
from runs.review.inbox import described, open_items
from tests.support.agents import budget, call, filler, write_agent
from tests.support.deepseek import validate

ALWAYS = {"pay": "approval = true"}
FINANCE = {"pay": 'approval = { approvers = ["group:finance"], valid_hours = 1 }'}


def inbox(actor):
    return described(actor, list(open_items(actor)))


def member(lab, name, role=Role.REVIEWER, groups=()):
    return actor_for(set_member(lab.actor, name, role, groups))


def go_on(lab, run):
    return drive_until_stopped(lab.fresh(run))


def test_of_three_calls_the_second_waits_and_none_runs_twice(lab):
    run = lab.run([call("write", path="a"), call("pay", invoice="A"), call("write", path="b")], tools=ALWAYS)

    (request,) = inbox(lab.actor)
    assert (run.status, run.cause, lab.marks("write"), lab.marks("pay")) == ("waiting", "approval", ["a"], [])
    assert (request.preview, request.reason) == ("pay: invoice A", "Step 1")
    with pytest.raises(Conflict, match="approval"):
        actions.resume(lab.actor, run.uid)

    for _ in range(2):
        approvals.approve(lab.actor, run.uid, request.seq)
    run = go_on(lab, run)
    assert (run.status, lab.marks("write"), lab.marks("pay"), inbox(lab.actor)) == ("completed", ["a", "b"], ["A"], [])
    assert len(lab.events(run, "approval_decided")) == 1
    assert verify_run(run) is None


def test_answers_in_reverse_order_bind_to_their_own_calls_and_outlast_compactions(lab):
    payments = [call("pay", invoice="A"), call("pay", invoice="B", amount=900), call("pay", invoice="C")]
    run = lab.run(payments, *filler(25), summary="", tools=ALWAYS, tables=budget(5000))
    first, second, third = inbox(lab.actor)

    approvals.approve(lab.actor, run.uid, third.seq, "Due today")
    approvals.approve(lab.actor, run.uid, second.seq, arguments='{"invoice": "B2", "amount": 90}')
    assert (lab.fresh(run).status, lab.marks("pay")) == ("waiting", [])
    approvals.reject(lab.actor, run.uid, first.seq, "Paid by hand")
    with pytest.raises(Conflict, match="decided already"):
        approvals.approve(lab.actor, run.uid, first.seq)
    run = go_on(lab, run)

    assert (run.status, run.compactions > 2, lab.marks("pay")) == ("completed", True, ["B2", "C"])
    validate(lab.step_requests()[1])
    told = "\n".join(message["content"] for message in json.loads(lab.step_requests()[1])["messages"])
    assert "Error: [A person rejected this call, and it did not run.] Paid by hand" in told
    assert 'changed the arguments of your pay call to {"invoice": "B2", "amount": 90}' in told
    state = next(m["content"] for m in lab.last_prompt() if m["content"].startswith("[Current state]"))
    assert 'a person rejected pay {"invoice": "A"}: Paid by hand' in state
    assert 'a person approved pay {"invoice": "C"}: Due today' in state


def test_an_edit_must_fit_the_tool_and_cannot_repeat_a_payment(lab):
    run = lab.run([call("pay", invoice="A"), call("pay", invoice="B")], tools=ALWAYS)
    first, second = inbox(lab.actor)

    with pytest.raises(BadInput, match="invoice"):
        approvals.approve(lab.actor, run.uid, second.seq, arguments='{"invoice": 7}')
    with pytest.raises(BadInput, match="reason"):
        approvals.reject(lab.actor, run.uid, second.seq, " ")
    approvals.approve(lab.actor, run.uid, first.seq, arguments='{ "amount": 10, "invoice": "A" }')
    approvals.approve(lab.actor, run.uid, second.seq, arguments='{"invoice": "A"}')

    assert (go_on(lab, run).status, lab.marks("pay")) == ("completed", ["A"])
    assert len(lab.events(run, "arguments_edited")) == 1


def test_the_check_of_an_edited_call_gets_the_edited_arguments(lab):
    run = lab.run(call("pay", invoice="A"), tools={"pay": 'approval = true\ncheck = "tools.py:was_paid"'})
    approvals.approve(lab.actor, run.uid, inbox(lab.actor)[0].seq, arguments='{"invoice": "unsure"}')

    assert (go_on(lab, run).status, lab.marks("pay")) == ("completed", ["unsure"])


def test_only_calls_over_the_threshold_wait_and_a_known_answer_needs_nobody(lab):
    rule = {"pay": 'approval = { when = "amount > 1000", preview = "Pay {amount} for {invoice}" }'}
    large = call("pay", invoice="C", amount=1000.01)
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="B", amount=1000), large, large, tools=rule)

    (request,) = inbox(lab.actor)
    assert (request.preview, lab.marks("pay")) == ("Pay 1000.01 for C", ["A", "B"])
    approvals.approve(lab.actor, run.uid, request.seq)
    assert (go_on(lab, run).status, lab.marks("pay")) == ("completed", ["A", "B", "C"])


def test_a_rejection_stands_and_no_smaller_amount_gets_the_same_call_past_it(lab):
    rule = {"pay": 'key = ["invoice"]\napproval = { when = "amount > 1000" }'}
    large, small = call("pay", invoice="A", amount=5000), call("pay", invoice="A", amount=999, retry_reason="Less")
    run = lab.run(large, large, small, tools=rule)
    approvals.reject(lab.actor, run.uid, inbox(lab.actor)[0].seq, "It is a fraud")

    run = go_on(lab, run)
    assert (run.status, run.steps, lab.marks("pay")) == ("waiting", 3, [])
    assert "a person rejected a call with this same invoice at step 1" in lab.shown_results()[1]
    approvals.approve(lab.actor, run.uid, inbox(lab.actor)[0].seq)
    assert (verify_run(go_on(lab, run)), lab.marks("pay")) == (None, ["A"])


@pytest.mark.parametrize(
    ("condition", "arguments", "holds"),
    [
        ("amount > 1000", {"amount": 999.99}, False),
        ("amount > 1000", {"amount": "5"}, True),
        ("amount > 1000", {"amount": True}, True),
        ("amount > 1000", {}, True),
        ("currency != 'EUR'", {"currency": "EUR"}, False),
        ("urgent == true", {"urgent": False}, False),
    ],
)
def test_a_condition_that_cannot_be_judged_asks_a_person(condition, arguments, holds):
    assert parse_condition(condition).holds(arguments) is holds


def test_only_an_owner_decides_and_a_request_can_be_handed_on(lab):
    finance, operator, colleague = (
        member(lab, "fin", groups=["finance"]),
        member(lab, "op", Role.OPERATOR),
        member(lab, "col"),
    )
    run = lab.run(call("pay", invoice="A"), tools=FINANCE)
    (request,) = inbox(finance)
    assert (request.mine, inbox(operator)[0].mine, request.owners) == (True, False, ("group:finance",))

    for refused in (
        lambda: approvals.approve(operator, run.uid, request.seq),
        lambda: items.reassign(operator, run.uid, request.seq, "op"),
    ):
        with pytest.raises(Denied, match="group:finance"):
            refused()
    with pytest.raises(BadInput, match="Nobody"):
        items.reassign(finance, run.uid, request.seq, "group:legal")
    items.reassign(finance, run.uid, request.seq, "col")
    with pytest.raises(Denied):
        approvals.approve(finance, run.uid, request.seq)

    assert inbox(colleague)[0].owners == ("col",)
    approvals.approve(colleague, run.uid, request.seq)
    assert go_on(lab, run).status == "completed"


def test_without_named_approvers_operators_decide(lab):
    run = lab.run(call("pay", invoice="A"), tools=ALWAYS)
    with pytest.raises(Denied, match="an operator"):
        approvals.approve(member(lab, "rev"), run.uid, inbox(lab.actor)[0].seq)

    assert approvals.approve(member(lab, "op", Role.OPERATOR), run.uid, inbox(lab.actor)[0].seq).status == "queued"


@pytest.mark.parametrize("lapse", ["expired", "authority_lost"])
def test_an_approval_that_has_lapsed_when_the_call_would_start_is_asked_for_again(lab, monkeypatch, lapse):
    finance = member(lab, "fin", groups=["finance"])
    run = lab.run(call("pay", invoice="A"), tools=FINANCE)
    (first,) = inbox(finance)
    approvals.approve(finance, run.uid, first.seq)
    if lapse == "expired":
        monkeypatch.setattr("runs.review.authority.now_ms", lambda: now_ms() + 3_700_000)
    else:
        member(lab, "fin", groups=[])

    assert (go_on(lab, run).status, lab.marks("pay")) == ("waiting", [])
    (second,) = inbox(lab.actor)
    assert (second.asked_again, second.seq > first.seq) == (lapse, True)


def test_overdue_requests_come_first_stay_open_and_many_are_decided_at_once(lab):
    runs = [
        lab.run(call("pay", invoice="A"), tools={"pay": f"approval = {rule}"})
        for rule in ("true", "{ due_hours = 5 }", "{ due_hours = 0.0000003 }", "true")
    ]
    cancelled = inbox(lab.actor)[-1]
    actions.cancel(lab.actor, runs[3].uid)
    with write_transaction():
        projections.rebuild(runs[0])

    requests = inbox(lab.actor)
    assert [(request.run, request.overdue) for request in requests] == [
        (runs[2], True),
        (runs[1], False),
        (runs[0], False),
    ]
    outcomes = approvals.decide_many(lab.actor, [(r.run.uid, r.seq) for r in (cancelled, *requests)], approved=True)
    assert [outcome.refusal is None for outcome in outcomes] == [False, True, True, True]
    assert [go_on(lab, run).status for run in runs] == ["completed"] * 3 + ["cancelled"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ('{ when = "amount > 1,000" }', "must compare an argument"),
        ('{ when = "amont > 1" }', "Did you mean 'amount'"),
        ('{ preview = "Pay {sum}" }', "names 'sum'"),
        ("{ approver = [] }", "Did you mean 'approvers'"),
        ("{ approvers = [] }", "names nobody"),
        ('"yes please"', "true or false"),
    ],
)
def test_a_mistake_in_an_approval_rule_is_named(tmp_path, rule, words):
    with pytest.raises(BadInput, match=rf"agent\.toml, line \d+.*{words}"):
        read_folder(write_agent(tmp_path / "clerk", tools={"pay": f"approval = {rule}"}))
