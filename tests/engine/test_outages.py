"""The database or a disk fails under a driver, and the run goes on with nobody's help."""

import errno
import os
import threading
from contextlib import closing

import psycopg
import pytest
from django.db import OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.test import Client
from psycopg_pool import ConnectionPool

from access.models import Workspace
from evidence.storage import StoreDown
from runs.clock import now_ms
from runs.engine import crashpoints, doubts, leases, outages
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import Run
from runs.record.verify import verify_run
from runs.retention.requests import erase_run
from tests.support.agents import call, wait_until

CHECKED = {"pay": 'check = "tools.py:was_paid"\ncheck_after_seconds = 0.01'}
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="It is about PostgreSQL")


def direct():
    return closing(psycopg.connect(**connection.get_connection_params()))


@pytest.mark.parametrize("went_through", [False, True])
@pytest.mark.parametrize("point", ["reply_received", "tools_returned"])
def test_a_commit_that_reports_an_error_costs_no_doubt_and_no_money(lab, monkeypatch, point, went_through):
    """The tool has no check, and the second commit fails too."""
    failures, commit = [], BaseDatabaseWrapper.commit

    def failing(self):
        if not failures or threading.current_thread() is not threading.main_thread():
            return commit(self)
        if failures.pop():
            commit(self)
        raise OperationalError("server closed the connection")

    run = lab.start([call("pay", invoice="A"), call("pay", invoice="B")])
    lease = leases.acquire(run.uid)
    with monkeypatch.context() as patch:
        patch.setattr(outages, "RETRY_SECONDS", 0)
        patch.setattr(BaseDatabaseWrapper, "commit", failing)
        patch.setattr(crashpoints, "watchers", [lambda at: at == point and failures.extend([went_through] * 2)])
        with pytest.raises(OperationalError):
            drive(lease, Conduct())
    assert leases.holder(lab.fresh(run)) == "nobody"

    run = lab.go_on(run)
    assert (run.status, lab.marks("pay"), lab.shown_results()) == ("completed", ["A", "B"], ["paid A", "paid B"])
    assert run.input_tokens == sum(request.usage["prompt_tokens"] for request in lab.model.requests)
    assert verify_run(run) is None


@pytest.mark.parametrize("effect", ["read", "once"])
def test_a_full_disk_fails_no_run_and_an_effects_result_is_kept_until_there_is_room(lab, monkeypatch, effect):
    refused = []

    def full_for_a_while(descriptor):
        if len(refused) < 3:
            refused.append(descriptor)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tests.support.agents.EFFECTS", {"look": effect})
    run = lab.start(call("look", what=str(lab.world), lines=20_000))
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", full_for_a_while)
    with pytest.raises(StoreDown, match="disk of the blobs is full"):
        drive(leases.acquire(run.uid), Conduct())
    run = lab.fresh(run)
    assert (run.status, leases.holder(run), run.wake_ms > now_ms()) == ("running", "nobody", True)

    refused += [None] * 3
    assert (lab.go_on(run).status, len(lab.marks("look"))) == ("completed", 2 if effect == "read" else 1)
    causes = [lab.text(it.evidence) for it in lab.events(run, "call_interrupted")]
    assert [cause.endswith("as the blob store failed.") for cause in causes] == [True] * (effect == "read")


@pytest.mark.parametrize("during_the_check", [False, True])
def test_a_lost_worker_that_comes_back_without_a_result_has_the_check_made_again(lab, monkeypatch, during_the_check):
    frozen, thaw, check = threading.Event(), threading.Event(), doubts._check

    def check_and_then_thaw(*arguments):
        found = check(*arguments)
        thaw.set()
        lab.join_threads()
        return found

    monkeypatch.setattr(crashpoints, "watchers", [lambda at: at == "before_tools" and (frozen.set(), thaw.wait(30))])
    run = lab.start(call("pay", invoice="unsure"), tools=CHECKED)
    lease = leases.acquire(run.uid)
    lab.in_thread(lambda: drive(lease, Conduct()))
    assert frozen.wait(30)
    Run.objects.update(lease_until_ms=1)
    if during_the_check:
        monkeypatch.setattr(doubts, "_check", check_and_then_thaw)
    else:
        assert lab.go_on(run).status == "waiting"
        thaw.set()
        lab.join_threads()
    assert (lab.go_on(run).status, lab.marks("pay"), verify_run(lab.fresh(run))) == ("completed", ["unsure"], None)


def test_an_outage_during_a_takeover_does_not_pass_the_lost_worker_off_as_dead(lab, monkeypatch):
    def fail(*arguments):
        raise OperationalError

    (lab.world / "gate").touch()
    run = lab.start(call("pay", invoice="A"))
    lab.in_thread(lambda: lab.go_on(run))
    wait_until(lambda: lab.marks("pay"))
    Run.objects.update(lease_until_ms=1)
    with monkeypatch.context() as patch:
        patch.setattr(doubts, "mark_interrupted", fail)
        with pytest.raises(OperationalError):
            lab.go_on(run)
    Run.objects.filter(lease_until_ms__gt=0).update(lease_until_ms=1)
    assert "may still be running" in lab.why(lab.go_on(run))


def test_pages_and_the_api_say_that_the_database_failed(admin, monkeypatch):
    def down(*arguments):
        raise OperationalError

    monkeypatch.setattr(BaseDatabaseWrapper, "cursor", down)
    client = Client(raise_request_exception=False, headers={"Authorization": "Bearer any"})
    client.cookies["agentops_session"] = "s" * 32
    page, answer = client.get("/"), client.get("/api/v1/runs/")
    monkeypatch.undo()
    assert (page.status_code, b"The database is down" in page.content) == (503, True)
    assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")


@on_postgresql
def test_a_pool_full_of_dead_connections_gives_a_live_one_without_a_pause(admin, monkeypatch):
    connection.close()
    pooled = [connection.pool.getconn() for _ in range(6)]
    with direct() as other:
        for one in pooled:
            other.execute("SELECT pg_terminate_backend(%s, 5000)", [one.info.backend_pid])
            connection.pool.putconn(one)
    monkeypatch.setattr("psycopg_pool.pool.sleep", pytest.fail)
    assert Workspace.objects.exists()
    with connection.cursor() as cursor:
        assert cursor.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("30s",)


@on_postgresql
def test_an_erasure_during_a_backup_holds_up_no_writer_and_says_what_is_left(lab, monkeypatch):
    run, erasures = lab.run(), []
    monkeypatch.setattr("evidence.erasing._TRIES", 2)
    with direct() as backup:
        # The lock that pg_dump keeps.
        backup.execute("LOCK TABLE evidence_blob IN ACCESS SHARE MODE")
        lab.in_thread(lambda: erasures.append(erase_run(lab.actor, run.uid, "Asked.")))
        wait_until(lambda: backup.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall() or erasures)
        assert lab.run().status == "completed"
        lab.join_threads()
    assert "such as a backup" in erasures[0].receipt["left"][0]
    assert not erase_run(lab.actor, run.uid, "Asked again.").receipt.get("left")


@on_postgresql
def test_a_pool_that_has_given_up_tries_again_for_a_thread_that_is_waiting(admin):
    refusals = [psycopg.OperationalError("refused")] * 3

    class Refusing(psycopg.Connection):
        @classmethod
        def connect(cls, *arguments, **options):
            if held and refusals:
                raise refusals.pop()
            return super().connect(*arguments, **options)

    held, options = [], {**connection.settings_dict["OPTIONS"]["pool"], "reconnect_timeout": 0}
    with ConnectionPool(connection_class=Refusing, kwargs=connection.get_connection_params(), **options) as pool:
        pool.wait()
        held.append(pool.getconn())
        held.append(pool.getconn(timeout=20))
        for one in held:
            pool.putconn(one)
    assert refusals == []
