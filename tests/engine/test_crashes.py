"""Real SIGKILLs. What is asserted is what the outside world saw: the model's server and the tools' files."""

import json
import os
import re
import signal
import subprocess
import sys
from typing import get_args
from urllib.parse import urlsplit

import pytest
from django.db import connection

from runs import actions
from runs.engine import crashpoints, leases
from runs.engine.foreground import drive_until_stopped
from runs.record.verify import verify_run
from runs.situation import call_in_doubt
from tests.support.agents import call, wait_until

STEPS = [
    [call("look", what="a", lines=30), call("look", what="b", lines=30)],
    call("pay", invoice="A-1"),
    call("upsert", name="acme"),
    *[call("look", what=f"t{n}", lines=30) for n in range(4)],
    [call("pay", invoice="A-2"), call("look", what="missing"), call("pay", invoice="A-1")],
]
SMALL = "[context]\nbudget_tokens = 4000"
CHECKED = {"pay": 'check = "tools.py:was_paid"'}


@pytest.fixture(scope="module")
def dying(django_db_setup, tmp_path_factory):
    name = connection.settings_dict["NAME"]
    url = os.environ["DATABASE_URL"]
    env = os.environ | {"DATABASE_URL": urlsplit(url)._replace(path=name).geturl() if url else f"sqlite:///{name}"}
    # The model speaks plain HTTP, and each fork would spend longer on loading certificates than on a step.
    env |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(tmp_path_factory.mktemp("certificates"))}
    command = [sys.executable, "-m", "tests.support.dying"]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server


@pytest.fixture
def kill(lab, dying):
    """Drives a run in another process, on this test's database. Says whether it reached the point and died there."""

    def kill(run, point, occurrence=1):
        env = {name: value for name, value in os.environ.items() if name.startswith("DEEPSEEK_")}
        print(json.dumps([env, run.uid, point, occurrence]), file=dying.stdin, flush=True)
        code = int(dying.stdout.readline())
        assert code in (0, -signal.SIGKILL)
        return code != 0

    return kill


def ending(lab, run):
    """What a run came to, with references, which are random, left out."""
    results = [
        (e.step, e.payload.tool, e.payload.outcome, lab.text(e.evidence)) for e in lab.events(run, "tool_result")
    ]
    last_reply = json.loads(lab.text(lab.state(run).reply))
    return run.status, run.steps, run.tool_calls, re.sub(r"ev_\w+", "", str(results)), last_reply, lab.marks("pay")


def start_afresh(lab, **options):
    lab.model.requests.clear()
    for mark in lab.world.iterdir():
        mark.unlink()
    return lab.start(*STEPS, tables=SMALL, **options)


@pytest.mark.parametrize("point", get_args(crashpoints.Point))
def test_a_run_killed_at_each_boundary_ends_as_the_undisturbed_one(lab, kill, point):
    undisturbed = drive_until_stopped(start_afresh(lab, tools=CHECKED))
    expected = ending(lab, undisturbed)
    assert undisturbed.compactions > 0
    assert lab.marks("pay") == ["A-1", "A-2"]

    occurrence = 1
    while kill(run := start_afresh(lab, tools=CHECKED), point, occurrence):
        run = drive_until_stopped(lab.fresh(run))

        assert ending(lab, run) == expected
        assert verify_run(run) is None
        # Only an answer that died with its process, unrecorded, is asked for again.
        recorded = len(lab.events(run, "model_reply")) + len(lab.events(run, "summary"))
        assert len(lab.model.requests) == recorded + (point in ("reply_received", "summary_received"))
        assert len({line.split()[1] for line in lab.marks("upsert")}) == 1
        occurrence += 1
    assert occurrence > 1


@pytest.mark.parametrize(
    ("point", "verdict", "payments", "shown"),
    [
        ("tools_returned", "happened", ["A-1"], "An operator found that it took effect.] Seen on the statement"),
        ("before_tools", "run_again", ["A-1"], "paid A-1"),
        ("before_tools", "failed", [], "Error: [The call was interrupted. An operator found that it did not"),
    ],
)
def test_an_interrupted_payment_waits_for_an_operator(lab, kill, point, verdict, payments, shown):
    run = lab.start(call("pay", invoice="A-1"))
    assert kill(run, point)
    assert leases.holder(lab.fresh(run)) == "dead"

    run = drive_until_stopped(lab.fresh(run))
    assert (run.status, run.cause) == ("waiting", "in_doubt")
    assert "pay may or may not have taken effect" in lab.why(run)

    (doubt,) = lab.state(run).calls("in_doubt")
    run = drive_until_stopped(actions.settle(lab.actor, run.uid, doubt.started, verdict, "Seen on the statement"))
    assert run.status == "completed"
    assert lab.marks("pay") == payments
    assert shown in lab.shown_results()[0]


def test_an_interrupted_command_is_in_doubt_too(lab, kill):
    run = lab.start(call("write", path="out.csv"))
    assert kill(run, "tools_returned")

    assert drive_until_stopped(lab.fresh(run)).cause == "in_doubt"
    assert lab.marks("write") == ["out.csv"]


def test_a_call_that_a_cancelled_run_left_open_can_still_be_settled(lab, kill):
    run = lab.start(call("pay", invoice="A-1"))
    assert kill(run, "tools_returned")
    run = actions.cancel(lab.actor, run.uid)

    run = actions.settle(lab.actor, run.uid, call_in_doubt(run, lab.state(run)).started, "happened")
    assert (run.status, call_in_doubt(run, lab.state(run))) == ("cancelled", None)
    assert verify_run(lab.fresh(run)) is None


@pytest.mark.both_databases
@pytest.mark.skipif(connection.vendor != "postgresql", reason="only a database server can drop a connection")
def test_a_connection_dropped_during_a_payment_does_not_lose_its_result(lab):
    (lab.world / "gate").touch()
    run = lab.start(call("pay", invoice="A-1"))
    lab.in_thread(lambda: drive_until_stopped(run))
    wait_until(lambda: lab.marks("pay"))
    with connection.cursor() as cursor:
        others = "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
        cursor.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        assert cursor.fetchall()
    lab.join_threads()

    assert (lab.fresh(run).status, lab.events(run, "call_interrupted")) == ("completed", [])
