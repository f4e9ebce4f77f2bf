import json

import pytest

from access.accounts import set_member
from access.actors import actor_for
from access.errors import BadInput, Conflict, Denied, NotFound
from access.models import Role
from agentops.demo.standin import StandIn
from evidence.models import Evidence
from runs import actions, curating
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.clock import now_ms
from runs.engine import sweeper
from runs.models import Checkpoint, InboxItem, StoredEvent
from runs.operating import bulk, holds, rollback
from runs.operating.briefing import briefing
from runs.operating.drill import drill
from runs.operating.moving import Move
from runs.record.prompts import request_at_step
from runs.review import approvals
from tests.support.agents import RULE, call, filler, wait_until, write_agent
from tests.support.deepseek import validate

TWO_STEPS = "[limits]\nsteps = 2"


def later(monkeypatch, hours, *modules):
    for module in modules:
        monkeypatch.setattr(f"{module}.now_ms", lambda: now_ms() + hours * 3_600_000)


def test_the_briefing_says_what_will_be_rebuilt_and_what_has_changed(lab, monkeypatch):
    tools = {"look": "fresh_minutes = 30", "pay": "approval = { valid_hours = 1 }"}
    milestone = call("milestone", done=["Read the ledger"], remaining=["Pay it"])
    looks = [call("look", what="INV-7"), call("look", what="other"), call("look", what="other")]
    run = lab.run(*looks, milestone, call("pay", invoice="INV-7"), tools=tools)
    operator = actor_for(set_member(lab.actor, "ops", Role.OPERATOR, ()))
    request = InboxItem.objects.get().seq
    approvals.approve(operator, run.uid, request)
    actions.pause(lab.actor, run.uid)

    told = briefing(lab.actor, run.uid)
    assert (told.objective, told.done, told.pending) == ("Close the books.", ["Read the ledger"], ["Pay it"])
    assert ([name for _, name in told.next_calls], len(told.needed), told.changes, told.stale) == (
        ['pay {"invoice": "INV-7"}'],
        4,
        [],
        [],
    )
    assert "approved pay" in told.decisions[0]

    set_member(lab.actor, "ops", Role.REVIEWER, ())
    deploy(lab.actor, read_folder(write_agent(lab.folder, top='description = "New"')))
    holds.place(lab.actor, "Bank is down", tool="pay")
    Evidence.objects.filter(ref=told.needed[2].ref).update(blob=None, salt=None)
    assert [change.kind for change in briefing(lab.actor, run.uid).changes] == [
        "version",
        "erased",
        "hold",
        "permission",
    ]

    later(monkeypatch, 2, "runs.operating.freshness", "runs.review.authority")
    told = briefing(lab.actor, run.uid)
    assert told.changes[-1].kind == "expired"
    assert [(aged.result.step, [event.seq for event in aged.resting]) for aged in told.stale] == [
        (3, []),
        (1, [request]),
    ]
    assert lab.fresh(run).head_seq == told.run.head_seq

    holds.lift(lab.actor, tool="pay")
    assert lab.resume(run).cause == "approval"
    monkeypatch.setattr("runs.review.authority.now_ms", now_ms)
    approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq)
    lab.go_on(run)
    assert f"out of date: {told.stale[0].result.evidence}" in lab.last_words()


def test_a_move_to_another_version_model_endpoint_and_policy_with_a_note(lab, monkeypatch):
    run = lab.run(*filler(4, lines=1), top='thinking = "off"', tables=TWO_STEPS)
    curating.add_rule(lab.actor, run.uid, "Round half up.")
    manifest = write_agent(lab.folder) / "agent.toml"
    manifest.write_text(manifest.read_text().replace(RULE, "Ask first."))
    (lab.folder / "instructions.md").write_text("You audit.")
    deploy(lab.actor, read_folder(lab.folder))

    with StandIn(lambda request: lab.brain(request), keep_requests=True) as backup:
        monkeypatch.setenv("AGENTOPS_ENDPOINT_BACKUP_URL", backup.url)
        monkeypatch.setenv("AGENTOPS_ENDPOINT_BACKUP_KEY", backup.api_key)
        move = Move(2, "deepseek-v4-pro", "backup", "mask")
        for _ in range(2):
            actions.resume(lab.actor, run.uid, actions.NewLimits(steps=9), move=move, note="Mind the cents.")
        run = lab.go_on(run)

    assert (run.status, run.agent_version, run.model, run.compactions) == ("completed", 2, "deepseek-v4-pro", 0)
    assert (len(lab.step_requests()), len(backup.requests), len(lab.events(run, "user_message"))) == (2, 3, 1)
    body = backup.requests[-1].body
    assert json.loads(body)["messages"][0]["content"] == "You audit.\n\nRules:\n- Round half up.\n- Ask first."
    assert "Mind the cents." in validate(body)
    assert all(request_at_step(run, step + 1).exact for step in range(run.steps))


def test_a_move_that_cannot_work_changes_nothing(lab):
    run = lab.run(*filler(4, lines=1), tables=TWO_STEPS)
    deploy(lab.actor, read_folder(write_agent(lab.folder, tables='[inputs.month]\ntype = "string"')))

    with pytest.raises(BadInput, match="month"):
        actions.resume(lab.actor, run.uid, actions.NewLimits(steps=9), move=Move(version=2))
    assert lab.fresh(run).head_seq == run.head_seq


def test_an_approval_does_not_carry_over_to_another_version(lab):
    run = lab.run(call("pay", invoice="A"), tools={"pay": "approval = true"})
    approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq)
    actions.pause(lab.actor, run.uid)
    deploy(lab.actor, read_folder(write_agent(lab.folder, top='description = "New"', tools={"pay": "approval = true"})))

    run = lab.go_on(actions.resume(lab.actor, run.uid, move=Move(version=2)))
    assert (run.cause, lab.marks("pay"), InboxItem.objects.count()) == ("approval", [], 1)


def test_an_approval_is_checked_again_when_its_call_runs_again(lab, monkeypatch):
    run = lab.run(call("pay", invoice="unsure"), tools={"pay": "approval = { valid_hours = 1 }"})
    approvals.approve(lab.actor, run.uid, InboxItem.objects.get().seq)
    run = lab.go_on(run)
    later(monkeypatch, 2, "runs.review.authority")

    for _ in range(2):
        actions.settle(lab.actor, run.uid, lab.events(run, "tool_call")[-1].seq, "run_again")
    assert (lab.go_on(run).cause, lab.marks("pay")) == ("approval", ["unsure"])


def test_stopped_runs_are_grouped_by_cause_and_resumed_at_a_pace(lab):
    runs = [lab.run(*filler(3, lines=1), tables=TWO_STEPS) for _ in range(3)]
    actions.pause(lab.actor, lab.start().uid)
    assert [(group.cause, group.count) for group in bulk.groups(lab.actor)] == [("step_limit", 3), ("operator", 1)]
    ids = [run.uid for run in bulk.stopped(lab.actor, "step_limit")]
    assert all("Raise that limit" in outcome.refusal for outcome in bulk.resume_many(lab.actor, ids))

    outcomes = bulk.resume_many(lab.actor, ["run_nothing", *ids], 2, actions.NewLimits(steps=9))

    assert [outcome.not_before_ms - outcomes[1].not_before_ms for outcome in outcomes[1:]] == [0, 30_000, 60_000]
    assert (bool(outcomes[0].refusal), sweeper.sweep()) == (True, [runs[0].uid])


@pytest.mark.parametrize(("scope", "looked"), [({"tool": "pay"}, 1), ({"agent": "clerk"}, 0), ({}, 0)])
def test_a_hold_stops_runs_at_the_gate_until_it_is_lifted(lab, scope, looked):
    run = lab.start([call("look", what="a"), call("pay", invoice="A")])
    holds.place(lab.actor, "Bank is down", **scope)

    run = lab.go_on(run)
    assert (run.status, run.cause, len(lab.marks("look")), lab.marks("pay")) == ("waiting", "held", looked, [])
    assert (len(lab.step_requests()), lab.why(run).endswith("Bank is down"), sweeper.sweep()) == (looked, True, [])
    with pytest.raises(Conflict, match="Lift it"):
        actions.resume(lab.actor, run.uid)

    holds.lift(lab.actor, **scope)
    assert sweeper.sweep() == [run.uid]
    assert (lab.go_on(run).status, lab.marks("look"), lab.marks("pay")) == ("completed", ["a"], ["A"])


def test_a_damaged_run_does_not_stop_the_sweep(lab):
    runs = [lab.start(), lab.start()]
    holds.place(lab.actor, "Wait")
    damaged, sound = map(lab.go_on, runs)
    StoredEvent.objects.filter(run=damaged, seq=damaged.head_seq).update(payload=b"{")
    holds.lift(lab.actor)

    assert sweeper.sweep() == [sound.uid]


@pytest.mark.parametrize("busy_with", ["model", "look", "pay"])
def test_cancel_reaches_a_call_in_flight(lab, monkeypatch, busy_with):
    monkeypatch.setattr("runs.engine.cancellation.GRACE_SECONDS", 0.1)
    (lab.world / "gate").touch()

    def slow_model(request):
        (lab.world / "model").write_text("asked")
        wait_until(lambda: not (lab.world / "gate").exists(), 120)
        return []

    steps = {"model": slow_model, "look": call("look", what="a", seconds=120), "pay": call("pay", invoice="A")}
    run = lab.start(steps[busy_with])
    lab.in_thread(lambda: lab.go_on(run))
    wait_until(lambda: lab.marks(busy_with))

    actions.cancel(lab.actor, run.uid)

    wait_until(lambda: not lab.fresh(run).lease_process)
    assert lab.events(run)[-1].kind == ("model_fault" if busy_with == "model" else "call_interrupted")
    assert [item.tool for item in InboxItem.objects.all()] == ["pay"] * (busy_with == "pay")


def test_the_drill_calls_nothing_and_names_each_checkpoint_that_fails(lab):
    run = lab.run(call("pay", invoice="A"), call("pay", invoice="B"))
    requests = len(lab.model.requests)
    assert (drill(lab.actor, run.uid).checkpoints, drill(lab.actor, run.uid).failures) == (3, [])

    _, second, third = Checkpoint.objects.order_by("seq")
    Checkpoint.objects.filter(seq=second.seq).update(state=b"{")
    Evidence.objects.filter(ref=lab.events(run, "model_reply")[1].evidence).update(blob=None, salt=None)

    failures = drill(lab.actor, run.uid).failures
    assert [(failure.seq, failure.problem[-12:]) for failure in failures] == [
        (second.seq, "not be read."),
        (third.seq, "been erased."),
    ]
    assert (len(lab.model.requests), lab.marks("pay"), lab.fresh(run).head_seq) == (requests, ["A", "B"], run.head_seq)


def test_a_finished_run_answers_a_message_sent_twice_once(lab):
    run = lab.run(call("look", what="a"))

    for _ in range(2):
        curating.say(lab.actor, run.uid, "And August?")
    run = lab.go_on(run)

    assert (run.status, run.steps, lab.last_words().count("And August?")) == ("completed", 3, 1)
    actions.cancel(lab.actor, (other := lab.start()).uid)
    with pytest.raises(Conflict, match="cancelled"):
        curating.say(lab.actor, other.uid, "Hello?")


def test_a_retired_rule_leaves_the_prompt_and_one_of_the_definition_takes_an_admin(lab):
    run = lab.start(*filler(20), tables="[context]\nbudget_tokens = 5000")
    rule = lab.state(run).rules[0].ref
    with pytest.raises(Denied, match="admin"):
        curating.retire_rule(actor_for(set_member(lab.actor, "ops", Role.OPERATOR, ())), run.uid, rule)

    for _ in range(2):
        curating.retire_rule(lab.actor, run.uid, rule, "Main is unlocked")
    run = lab.go_on(run)

    assert lab.step_requests()[0].count(b"[Rule retired]") == 1
    assert (run.compactions > 0, RULE in lab.last_words()) == (True, False)


def test_a_resume_from_a_briefing_that_is_out_of_date_does_nothing(lab):
    run = lab.run(*filler(4, lines=1), tables=TWO_STEPS)
    seen, more = run.head_seq, actions.NewLimits(steps=9)
    run = rollback.roll_back(lab.actor, run.uid, step=0, reason="Do not resume")

    with pytest.raises(Conflict, match="moved on"):
        actions.resume(lab.actor, run.uid, more, seen=seen)
    for _ in range(2):
        assert actions.resume(lab.actor, run.uid, more, seen=run.head_seq).status == "queued"


def test_the_briefing_says_what_a_move_and_new_limits_would_do(lab):
    run = lab.run(call("look", what="a"), call("pay", invoice="A"), tools={"pay": "approval = true"})

    told = briefing(lab.actor, run.uid, actions.NewLimits(steps=1), Move(model="deepseek-flsh"))

    words = " ".join(change.words for change in told.changes)
    assert all(part in words for part in ("asked again about pay", "flsh has no price", "That is not enough"))
    with pytest.raises(NotFound):
        briefing(lab.actor, run.uid, move=Move(version=99))
