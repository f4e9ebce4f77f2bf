import json

import pytest

from access.accounts import set_member
from access.actors import actor_for
from access.errors import BadInput, Conflict, Denied
from access.models import Role
from agentops.demo.standin import Answer
from runs import actions
from runs.agents.folder import read_folder
from runs.operating import rollback
from runs.review import items
from runs.review.inbox import described, open_items
from tests.support.agents import budget, call, filler, write_agent

ASKING = '[inbox]\nask = true\nowners = ["group:finance"]\ndue_hours = 2\n'
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def inbox(actor):
    return described(actor, list(open_items(actor)))


def with_contract(lab, schema=TOTAL):
    lab.folder.mkdir(exist_ok=True)
    (lab.folder / "result.json").write_text(schema if isinstance(schema, str) else json.dumps(schema))
    return {"top": 'result = "result.json"'}


def test_a_question_waits_for_its_owner_and_the_answer_outlasts_compactions(lab):
    question = call("ask", kind="question", text="Which account?", options=["ACC-72", "ACC-73"])
    steps = [[question, call("pay", invoice="ACC-72")], *filler(25)]
    run = lab.run(*steps, summary="", tables=ASKING + budget(6000), tools={"pay": 'grounded = ["invoice"]'})
    (item,) = inbox(lab.actor)
    assert (run.cause, item.preview, item.question.options) == ("question", "Which account?", ["ACC-72", "ACC-73"])
    assert ((item.due_at - item.requested_at).seconds, item.owners) == (7200, ("group:finance",))
    operator, finance = (
        actor_for(set_member(lab.actor, *member))
        for member in (("ops", Role.OPERATOR, ()), ("fin", Role.REVIEWER, ["finance"]))
    )
    with pytest.raises(Denied):
        items.answer(operator, run.uid, item.seq, "Any")

    for _ in range(2):
        items.answer(finance, run.uid, item.seq, "Use ACC-72")
    with pytest.raises(Conflict, match="not open"):
        items.answer(finance, run.uid, item.seq, "No, ACC-73")
    run = lab.go_on(run)

    assert (run.status, run.compactions > 1, inbox(lab.actor)) == ("completed", True, [])
    # The call was written before the answer, so the answer is not its source.
    assert lab.marks("pay") == []
    assert '"Which account?" A person answered: Use ACC-72' in lab.last_words()


def test_an_exception_lets_the_agent_work_on_and_keeps_the_run_open(lab):
    raised = call("ask", kind="exception", text="INV-9 has no order")
    run = lab.run(
        raised, call("ask", kind="exception", text="x", refs=["ev_nothing"]), *filler(25), tables=ASKING + budget(6000)
    )

    (item,) = inbox(lab.actor)
    assert (run.status, run.cause, len(lab.marks("look"))) == ("waiting", "open_items", 25)
    assert 'still open:\n- step 1: "INV-9 has no order"' in lab.last_words()
    set_member(lab.actor, "buyer", Role.REVIEWER, ())
    items.reassign(lab.actor, run.uid, item.seq, "buyer")
    assert inbox(lab.actor)[0].owners == ("buyer",)
    items.answer(lab.actor, run.uid, item.seq, "Order 55 covers it")

    assert (lab.go_on(run).status, "Order 55 covers it" in lab.last_words()) == ("completed", True)
    (answer,) = lab.events(run, "answer")
    rollback.roll_back(lab.actor, run.uid, step=3, drop=[answer.seq])
    assert [item.preview for item in inbox(lab.actor)] == ["INV-9 has no order"]


def test_a_run_that_cannot_go_on_is_an_item_until_it_does(lab):
    run = lab.run(*filler(3, lines=1), tables="[limits]\nsteps = 1")
    doubted = lab.run(call("pay", invoice="unsure"), tables=ASKING)

    assert [item.preview for item in inbox(lab.actor)] == [
        'Whether pay {"invoice": "unsure"} took effect is not known',
        "Step limit reached: Close the books.",
    ]
    lab.resume(run, steps=9)
    actions.settle(lab.actor, doubted.uid, lab.events(doubted, "tool_call")[0].seq, "happened")
    assert inbox(lab.actor) == []


def test_a_result_that_breaks_its_schema_goes_back_and_a_good_one_ends_the_run(lab):
    run = lab.run(call("submit_result", total="many"), call("submit_result", total=3), **with_contract(lab))

    assert (run.status, run.steps, lab.text(lab.state(run).result.ref)) == ("completed", 2, '{"total": 3}')
    assert "total: 'many' is not of type 'number'" in lab.shown_results()[0]


def test_an_early_stop_is_sent_back_and_then_halts(lab):
    run = lab.run(**with_contract(lab))
    assert (run.status, run.cause, run.steps) == ("halted", "no_result", 3)
    assert lab.last_words().count("[Not finished]") == 2

    lab.brain = lambda request: Answer("", "", [call("submit_result", total=1)])
    assert lab.resume(run).status == "completed"


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ('{"type": "object",\n}', "line 2: this is not JSON"),
        ({"type": "objct"}, "not a JSON Schema"),
        ({"type": "array"}, "is an object"),
        ({"type": "object", "properties": {"a": {"$ref": "http://127.0.0.1:9/a.json"}}}, "part of this file"),
        ({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}}, "part of this file"),
        ("[" * 9000 + "]" * 9000, "nested too deeply"),
    ],
    ids=["json", "schema", "array", "remote", "dangling", "deep"],
)
def test_a_contract_that_cannot_work_is_refused_at_deploy(lab, schema, words):
    with pytest.raises(BadInput, match=words):
        read_folder(write_agent(lab.folder, **with_contract(lab, schema)))
