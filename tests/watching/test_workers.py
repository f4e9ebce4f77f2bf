"""The weekly check, in slices and among several workers."""

import threading

from agentops.demo.standin import StandIn
from runs.clock import now_ms
from runs.evaluating.models import Evaluation, Trial
from runs.watching import checking
from runs.watching.models import Watch, WatchCheck
from tests.support.agents import wait_until
from tests.watching.conftest import TASKS, obey, write_counter


def test_missed_weeks_make_one_check_which_any_process_finishes_in_slices(desk, lab, monkeypatch):
    checking.tick()
    asked, due = len(lab.model.requests), now_ms() - 3 * checking.WEEK_MS - 1000
    Watch.objects.update(next_ms=due)
    for _ in range(3):
        lab.in_thread(lambda: checking.queue_due(now_ms()))
    lab.join_threads()
    assert Watch.objects.get().next_ms == due + 4 * checking.WEEK_MS

    monkeypatch.setattr(checking, "SLICE_SECONDS", 0)
    checking.tick()
    assert len(lab.model.requests) == asked + 1
    monkeypatch.setattr(checking, "this_host", lambda: "another")
    checking.tick()
    assert len(lab.model.requests) == asked + 1
    WatchCheck.objects.update(lease_until_ms=now_ms() - 1)
    wait_until(lambda: checking.tick() or not WatchCheck.objects.filter(outcome="open").exists())

    weekly = WatchCheck.objects.get(occasion="weekly")
    assert (weekly.outcome, weekly.comparison["now"]) == ("passed", weekly.comparison["accepted"])
    assert (Evaluation.objects.count(), len(lab.model.requests)) == (2, 2 * asked)


def test_a_runaway_that_uses_up_the_money_is_still_named(desk, monkeypatch):
    desk.tasks.write_text(TASKS.replace("repeats = 1", "repeats = 2"))
    desk.watch("set", desk.tasks)
    desk.check()
    desk.deploy(rows=300)
    monkeypatch.setattr(checking, "SLICE_SECONDS", 0)
    judged = Trial.objects.filter(evaluation__version__number=2).exclude(outcome="")
    wait_until(lambda: checking.tick() or judged.count() == 1)
    Evaluation.objects.update(limit=0)

    found = desk.check(code=1)
    comparison = found["comparison"]
    assert (comparison["now"]["runs"], comparison["accepted"]["runs"]) == (1, 1)
    assert comparison["suspects"][0]["name"] == "shelf"
    assert "spending limit" in found["why"]


def test_a_worker_that_is_killed_leaves_the_check_to_the_next(install, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def brain(request):
        if len(request["messages"]) > 4:
            reached.set()
            killed.wait(60)
        return obey(request)

    (tmp_path / "tasks.toml").write_text(TASKS)
    with StandIn(brain) as model:
        install.use_model(model)
        install.run("deploy", write_counter(tmp_path / "counter"))
        install.run("watch", "set", "tasks.toml")
        worker = install.spawn("worker")
        assert reached.wait(60)
        worker.kill()
        killed.set()
        # Spares the wait for its lease.
        install.query("UPDATE runs_watchcheck SET lease_until_ms = 0")
        found = install.json("watch", "run", "counter")
    assert (found["check"], found["outcome"], install.statuses()) == (1, "passed", ["completed"])
