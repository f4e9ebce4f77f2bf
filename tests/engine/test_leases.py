"""One driver a run, and people acting while it drives."""

import threading
import time

import pytest

from access.actors import Actor
from access.errors import Conflict, Denied, NotFound
from access.models import Role, Workspace
from runs import actions
from runs.clock import now_ms
from runs.engine import crashpoints, leases, sweeper
from runs.engine.driver import drive
from runs.engine.foreground import drive_until_stopped
from runs.engine.session import Conduct
from runs.models import Run
from runs.record.verify import verify_run
from tests.support.agents import call, wait_until


def hold_in_payment(lab, *later, **agent):
    """A run whose driver, on another thread, is inside `pay` until the gate file goes."""
    (lab.world / "gate").touch()
    run = lab.start(call("pay", invoice="A"), *later, **agent)
    lease = leases.acquire(run.uid)
    lab.in_thread(lambda: drive(lease, Conduct()))
    wait_until(lambda: lab.marks("pay"))
    return run


def lapse(run):
    Run.objects.filter(pk=run.pk).update(lease_until_ms=1)


def test_of_many_who_reach_for_a_run_one_gets_it(lab):
    run = lab.start()
    together, won = threading.Barrier(6), []
    for _ in range(6):
        lab.in_thread(lambda: (together.wait(), won.append(leases.acquire(run.uid))))
    lab.join_threads()

    assert len(won) == 6
    assert len(list(filter(None, won))) == 1


def test_a_tool_that_outlasts_the_lease_runs_once(lab, settings):
    settings.AGENTOPS_LEASE_SECONDS = 1
    run = hold_in_payment(lab)

    for _ in range(10):
        time.sleep(0.25)
        assert sweeper.sweep() == []
        assert leases.acquire(run.uid) is None
    lab.join_threads()
    assert (lab.fresh(run).status, lab.marks("pay")) == ("completed", ["A"])


def test_a_stale_workers_events_are_refused_but_its_result_settles_the_doubt(lab):
    run = hold_in_payment(lab, call("look", what="after"))
    lapse(run)
    assert drive_until_stopped(lab.fresh(run)).status == "waiting"
    assert "may still be running" in lab.why(run)

    lab.join_threads()
    assert (lab.fresh(run).status, lab.marks("look")) == ("queued", [])

    run = drive_until_stopped(lab.fresh(run))
    assert (run.status, lab.marks("pay"), lab.shown_results()[0]) == ("completed", ["A"], "paid A")
    assert verify_run(run) is None


def test_a_check_that_finds_nothing_is_not_trusted_while_the_old_worker_may_be_alive(lab, monkeypatch):
    frozen, thaw = threading.Event(), threading.Event()
    monkeypatch.setattr(crashpoints, "watchers", [lambda p: p == "before_tools" and (frozen.set(), thaw.wait(30))])
    run = lab.start(call("pay", invoice="A"), tools={"pay": 'check = "tools.py:was_paid"'})
    lease = leases.acquire(run.uid)
    lab.in_thread(lambda: drive(lease, Conduct()))
    assert frozen.wait(30)
    lapse(run)

    assert drive_until_stopped(lab.fresh(run)).status == "waiting"
    thaw.set()
    lab.join_threads()
    assert drive_until_stopped(lab.fresh(run)).status == "completed"
    assert lab.marks("pay") == ["A"]


def test_a_stale_workers_reply_is_not_used_but_is_paid_for(lab):
    def steal(request):
        Run.objects.update(fence=99, **leases.RELEASED)
        return call("pay", invoice="A")

    run = lab.start(steal)
    drive(leases.acquire(run.uid), Conduct())

    run = lab.fresh(run)
    assert (run.steps, lab.marks("pay")) == (0, [])
    assert run.input_tokens == lab.model.requests[0].usage["prompt_tokens"]


@pytest.mark.parametrize(("action", "status"), [(actions.pause, "paused"), (actions.cancel, "cancelled")])
def test_a_pause_or_cancel_records_the_call_in_flight_and_starts_nothing(lab, action, status):
    run = hold_in_payment(lab, call("pay", invoice="B"))
    action(lab.actor, run.uid, "Month end")
    action(lab.actor, run.uid, "Sent twice")
    lab.join_threads()

    run = lab.fresh(run)
    assert (run.status, run.steps, leases.holder(run), lab.why(run)) == (status, 1, "nobody", "Month end")
    assert [event.kind for event in lab.events(run)][-2:] == ["run_stopped", "tool_result"]
    assert verify_run(run) is None
    if status == "paused":
        assert lab.resume(run).status == "completed"
        assert lab.marks("pay") == ["A", "B"]
    else:
        with pytest.raises(Conflict, match="cancelled"):
            lab.resume(run)


def test_a_pause_during_the_models_answer_keeps_the_reply_and_holds_its_calls(lab):
    def pause_first(request):
        actions.pause(lab.actor, Run.objects.get().uid)
        return call("pay", invoice="A")

    run = lab.run(pause_first)
    assert (run.status, run.steps, lab.marks("pay")) == ("paused", 1, [])

    assert lab.resume(run).status == "completed"
    assert (lab.marks("pay"), len(lab.model.requests)) == (["A"], 2)


def test_a_resume_that_overtakes_the_pause_lets_the_same_driver_go_on(lab):
    run = hold_in_payment(lab)
    actions.pause(lab.actor, run.uid)
    actions.resume(lab.actor, run.uid)
    actions.resume(lab.actor, run.uid)
    lab.join_threads()

    assert lab.fresh(run).status == "completed"
    assert len(lab.events(run, "run_resumed")) == 1


def test_a_worker_hands_the_run_back_after_a_slice_and_during_a_back_off(lab, settings):
    settings.AGENTOPS_BACKOFF_SECONDS = 60
    run = lab.start(*[call("look", what=f"t{n}") for n in range(5)])
    drive(leases.acquire(run.uid), Conduct(slice_steps=2))
    run = lab.fresh(run)
    assert (run.status, run.steps, leases.holder(run)) == ("running", 2, "nobody")

    lab.model.inject("503")
    drive(leases.acquire(run.uid), Conduct())
    run = lab.fresh(run)
    assert (run.status, leases.holder(run)) == ("running", "nobody")
    assert run.wake_ms > now_ms() + 40_000
    assert sweeper.sweep() == []


def test_the_sweeper_finds_what_is_due_or_lapsed(lab):
    queued, lapsed, held, paused = (lab.start() for _ in range(4))
    leases.acquire(lapsed.uid)
    lapse(lapsed)
    leases.acquire(held.uid)
    actions.pause(lab.actor, paused.uid)

    assert sorted(sweeper.sweep()) == sorted([queued.uid, lapsed.uid])


def test_a_fault_of_ours_stops_the_run_instead_of_looping(lab, monkeypatch):
    monkeypatch.setattr(crashpoints, "watchers", [lambda point: point == "reply_committed" and 1 / 0])
    run = lab.run(call("look", what="a"))
    assert (run.status, run.cause, leases.holder(run)) == ("failed", "internal_error", "nobody")

    monkeypatch.setattr(crashpoints, "watchers", [])
    assert lab.resume(run).status == "completed"


def test_only_operators_of_the_runs_workspace_act_on_it(lab):
    run = lab.start()
    reviewer = Actor(lab.actor.workspace, Role.REVIEWER, "u_reviewer")
    stranger = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "u_stranger")

    for actor, refusal in ((reviewer, Denied), (stranger, NotFound)):
        for action in (actions.pause, actions.resume, actions.cancel):
            with pytest.raises(refusal):
                action(actor, run.uid)
        with pytest.raises(refusal):
            actions.settle(actor, run.uid, 1, "happened")
        with pytest.raises(refusal):
            actions.start_run(actor, "clerk", "Go.")
