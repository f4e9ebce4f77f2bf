"""The commands of schedules, holds and versions, and real workers."""

import subprocess
import sys

import pytest

from tests.support.agents import wait_until
from tests.support.command_line import command_runner
from tests.support.folders import HEAD, write_folder

# Ticks twice, dying before the run is made and then just after. Forking spares the time that imports take.
DYING = """
import os, signal
from agentops import startup
startup.start()
from django.db import connections
from agentops.cli.main import main
from runs import actions
from runs.schedules import starting
from runs.schedules.models import Schedule

if connections["default"].vendor == "postgresql":
    connections["default"].close()
    connections["default"].close_pool()
connections.close_all()
start_run = actions.start_run
for makes_it in (False, True):
    if not os.fork():
        if not makes_it:
            main(["deploy", "clerk"], standalone_mode=False)
            words = "schedule create close --agent clerk --cron @yearly --goal Go. --endpoint stand-in"
            main(words.split(), standalone_mode=False)
            Schedule.objects.update(next_ms=0)

        def dying(*given, **named):
            makes_it and start_run(*given, **named)
            os.kill(os.getpid(), signal.SIGKILL)

        actions.start_run = dying
        starting.tick()
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL
"""


@pytest.fixture
def agentops(office, monkeypatch):
    return command_runner(monkeypatch)


def test_schedule_commands(office, agentops):
    create = "schedule create close --agent clerk --cron '0 6 1 * *' --goal Go. --zone Europe/Berlin"
    assert "must be a whole number" in agentops(f"{create} --computed limit=today --json", 1)["error"]
    made = agentops(f"{create} --computed month=previous_month --input limit=7 --json")
    assert made["upcoming"][0] == {"at": "2030-01-01T06:00:00+01:00", "computed": {"month": "2029-12"}}
    edited = agentops("schedule edit close --input month=2030-05 --input limit= --missed all --json")
    assert (edited["inputs"], edited["computed"], edited["missed"]) == ({"month": "2030-05"}, {}, "all")
    assert agentops("schedule run close --json")["run"] == office.runs()[0].uid
    assert agentops("schedule pause close --reason Holiday --json")["status"] == "paused"
    assert all(said in agentops("schedule show close") for said in ("started", "Holiday", "Europe/Berlin"))
    assert "Tue 2030-01-01 06:00 CET" in agentops("schedule resume close")
    assert [each["last_outcome"] for each in agentops("schedule list --json")] == ["started"]
    assert [agentops("schedule delete close --json")["deleted"] for _ in range(2)] == [True, False]


def test_hold_and_version_commands(office, agentops):
    for scope in ("", "--agent ''", "--agent clerk --workspace", "--agent clerk --tool ''"):
        agentops(f"hold {scope} --reason Stop", 2)
    assert agentops("hold --agent clerk --reason Stop --json")["agent"] == "clerk"
    assert "Still held: the agent clerk" in agentops("lift --workspace")
    assert "Stop" in agentops("holds")
    assert agentops("lift --agent clerk --json") == {"lifted": True, "holds": []}
    assert [change["action"] for change in agentops("holds --history 5 --json")] == ["hold.lifted", "hold.placed"]

    staged = agentops(f"deploy {write_folder(office.folder, HEAD)} --no-promote --json")
    assert staged == {"agent": "clerk", "version": 2, "created": True, "current": 1, "checking": False}
    assert agentops("promote clerk 2 --reason Tried --json")["current"] == 2
    assert "use v1" in agentops("revert clerk --reason Loops")
    assert agentops("versions clerk --json")["changes"][0]["reason"] == "Loops"


def test_a_worker_finishes_the_start_that_killed_ones_left_and_there_is_one_run(install):
    write_folder(install.folder / "clerk")
    subprocess.run([sys.executable, "-c", DYING], env=install.env, cwd=install.folder, check=True, timeout=60)
    outcomes = "SELECT outcome FROM runs_scheduledstart ORDER BY id"
    assert (install.query(outcomes)[-1], len(install.statuses())) == (("starting",), 1)
    install.spawn("worker", "--threads", "1")
    wait_until(lambda: install.query(outcomes) == [("skipped",), ("started",)])
    assert len(install.statuses()) == 1
