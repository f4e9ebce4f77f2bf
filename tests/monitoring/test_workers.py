"""Two real workers on real Redis, and on the test's own database."""

import json
import os
import signal
import threading

import pytest
import redis
from celery import Celery
from django.db import connection

from access.actors import Actor
from access.workspaces import create_workspace
from agentops import celery
from agentops.demo.standin import Answer
from evidence.search.indexing import unindexed_from
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine import slots
from runs.models import Run
from runs.monitoring.health import health_of
from runs.monitoring.models import ProviderTicket
from runs.signals import run_due
from tests.support.agents import wait_until
from tests.support.processes import AGENTOPS, Process


@pytest.fixture
def start_worker(lab, tmp_path, redis_server):
    name, url = connection.settings_dict["NAME"], os.environ["DATABASE_URL"]
    env = os.environ | {
        "DATABASE_URL": f"{url.rpartition('/')[0]}/{name}" if url else f"sqlite:///{name}",
        "REDIS_URL": redis_server.url,
        "AGENTOPS_PROVIDER_CALLS": "2",
        "AGENTOPS_LOG_FORMAT": "json",
        "AGENTOPS_LOG_LEVEL": "INFO",
    }
    workers = []

    def start(*options):
        command = [*AGENTOPS, "worker", "--threads", "1", *options]
        workers.append(Process(command, env, tmp_path / f"worker-{len(workers)}.log", tmp_path))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()


@pytest.fixture
def wake_ups(redis_server, settings, monkeypatch):
    """This process sends them as a server does."""
    settings.REDIS_URL = redis_server.url
    with Celery(broker=redis_server.url, set_as_current=False, fixups=[]) as app:
        app.conf.broker_transport_options = celery._REDIS_OPTIONS
        monkeypatch.setattr(celery, "app", app)
        monkeypatch.setattr(celery, "_quiet_until", 0)
        celery.send_wake_ups()
        yield
        run_due.disconnect(celery._wake)


def test_a_long_queue_holds_up_no_other_workspace_with_redis_or_without(
    lab, admin, settings, redis_server, start_worker, wake_ups
):
    crowd = [lab.start()]
    asked, answers = [], threading.Semaphore(0)

    def brain(request):
        asked.append("other" if "Someone else" in str(request["messages"]) else "crowd")
        answers.acquire(timeout=60)
        return Answer("Done.")

    def turns_until_the_other_starts():
        before = len(asked)
        actions.start_run(other, "clerk", "Someone else.", {"world": "w"})
        while "other" not in asked[before:]:
            seen = len(asked)
            answers.release()
            wait_until(lambda seen=seen: len(asked) > seen)
        return len(asked) - before

    lab.brain = brain
    first, second = start_worker(), start_worker("--no-upkeep")
    other = Actor(create_workspace(admin, "other"), admin.role, admin.id)
    deploy(other, read_folder(lab.folder))
    crowd += [actions.start_run(admin, "clerk", "Go.", {"world": "w"}) for _ in range(14)]
    # No worker gets as far as these, so they need no record.
    Run.objects.bulk_create(
        Run(uid=f"r{n}", workspace=admin.workspace, status="queued", created_ms=0) for n in range(5000 - len(crowd))
    )
    wait_until(lambda: len(asked) == 2, 60)

    for _ in range(2 * celery.MOST_WAKE_UPS):
        actions.wake(crowd[-1])
    with redis.Redis.from_url(redis_server.url) as broker:
        assert celery.MOST_WAKE_UPS - 2 <= broker.llen("celery") <= celery.MOST_WAKE_UPS
    assert turns_until_the_other_starts() == 1

    redis_server.kill()
    assert turns_until_the_other_starts() <= 2
    # Every thread for runs is taken, and the upkeep goes on.
    wait_until(lambda: unindexed_from() > 0 and health_of(admin, dict).backlogs[-1].waiting == 0)
    health = health_of(admin, dict)
    assert [(one.role, one.threads) for one in health.processes] == [("worker", 1), ("worker", 1), ("scheduler", 0)]
    assert (health.ok, health.queued_runs > 4990, health.provider_calls[0].in_flight) == (True, True, 2)

    settings.AGENTOPS_PROVIDER_CALLS = {"": 2}
    ticket = slots.join_line("default")
    assert not ticket.admitted.is_set()
    second.popen.send_signal(signal.SIGSTOP)
    frozen = Run.objects.filter(lease_process__startswith=f"{second.popen.pid}@")
    assert ProviderTicket.objects.filter(run_uid__in=frozen.values("uid")).update(until_ms=1) == 1
    assert ticket.admitted.wait(30)
    slots.leave(ticket)

    first.popen.send_signal(signal.SIGTERM)
    first.wait_for("Stopping")
    answers.release(10)
    assert first.popen.wait(30) == 0
    assert [one.pid for one in health_of(admin, dict).processes] == [second.popen.pid]
    lines = [json.loads(line) for line in (first.output + second.output).splitlines() if line.startswith("{")]
    of_runs = [line for line in lines if line["logger"].startswith(("runs.", "httpx"))]
    assert all(line["run"] for line in of_runs)
    assert {line["logger"].partition(".")[0] for line in of_runs} == {"runs", "httpx2"}
