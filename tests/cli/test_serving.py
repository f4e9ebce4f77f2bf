"""Servers and workers, as real processes with a real broker."""

import signal

import pytest

from tests.support.agents import call, wait_until

QUICK = {"AGENTOPS_STAND_IN_SECONDS": "0.001"}


@pytest.mark.new_home
def test_the_demo_is_seeded_despite_a_kill_and_runs_on_the_embedded_worker_until_sigterm(install, tmp_path):
    settings = QUICK | {"TMPDIR": str(tmp_path)}
    install.run("list")
    killed = install.spawn("serve", "--port", 0, "--demo", **settings)
    wait_until(lambda: len(install.statuses()) > 2, 60)
    killed.kill()

    server = install.serve("--demo", **settings)
    wait_until(lambda: install.statuses() == ["completed"] * 5 + ["waiting"] + ["completed"] * 3, 120)

    *_, november, _, _, _, october, run = install.json("list")
    assert server.link.partition("?next=")[2] in (f"/runs/{november['id']}/review/", "")
    assert [item["kind"] for item in install.json("inbox")] == ["deliverable"]
    assert install.query("SELECT COUNT(*) FROM runs_run WHERE NOT stand_in") == [(0,)]
    # The driver that published was killed, and the tool's check told the next that it need not publish again.
    ending = [event for event in install.json("events", october["id"]) if event["kind"].startswith(("call_", "tool_"))]
    assert [event["kind"] for event in ending[-4:]] == ["tool_call", "call_interrupted", "call_checked", "tool_result"]
    assert (run["stand_in"], run["steps"] >= 60, run["compactions"] >= 3) == (True, True, True)
    assert any(event["data"].get("outcome") == "failed" for event in install.json("events", run["id"]))
    assert "already in use" in install.run("serve", "--port", server.url.rpartition(":")[2], code=1).errors
    server.popen.send_signal(signal.SIGTERM)
    assert server.popen.wait(30) == 0
    assert "WARNING" not in server.output
    assert "Traceback" not in server.output


def test_a_worker_finishes_a_run_whose_driver_was_killed_once_the_lease_lapses(install, clerk):
    install.spawn("worker").wait_for("is running")
    (clerk.world / "gate").touch()
    steps = [call("pay", invoice="A"), *[call("look", what=f"t{n}") for n in range(60)]]
    command = clerk.command(*steps, tools={"pay": 'check = "tools.py:was_paid"'})
    process = install.spawn(*command, AGENTOPS_LEASE_SECONDS="3")
    wait_until(clerk.payments)
    process.kill()

    wait_until(lambda: install.statuses() == ["completed"], 60)
    assert clerk.payments() == ["A"]
    assert len(clerk.model.requests) == 62


def test_a_worker_that_is_told_to_stop_records_the_call_in_flight(install, clerk):
    clerk.model.inject("402")
    run = install.json(*clerk.command(call("pay", invoice="A"), call("pay", invoice="B")), code=1)
    (clerk.world / "gate").touch()
    install.run("resume", run["id"], "--detach")
    worker = install.spawn("worker")
    wait_until(clerk.payments)

    worker.popen.send_signal(signal.SIGTERM)
    worker.wait_for("Stopping")
    (clerk.world / "gate").unlink()
    assert worker.popen.wait(30) == 0
    assert clerk.payments() == ["A"]
    assert install.json("resume", run["id"])["status"] == "completed"
    assert clerk.payments() == ["A", "B"]


def test_two_workers_on_redis_share_runs_and_each_effect_happens_once(install, clerk, redis_server):
    install.env["REDIS_URL"] = redis_server.url
    command = clerk.command(*[call("pay", invoice=f"I-{n}") for n in range(30)])
    for _ in range(3):
        install.run(*command, "--detach")
    workers = [install.spawn("worker", "--threads", 1) for _ in range(2)]

    wait_until(lambda: install.statuses() == ["completed"] * 3, 120)
    assert sorted(clerk.payments()) == sorted([f"I-{n}" for n in range(30)] * 3)
    assert len(clerk.model.requests) == 3 * 31
    assert all("Traceback" not in worker.output for worker in workers)
    install.run("verify")
