"""The health page, its operation and command, and the metrics."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.db.models import F
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from access.actors import Actor
from access.errors import Conflict
from access.models import Role
from access.workspaces import create_workspace
from agentops.beating import require_the_same_store
from agentops.cli.main import main
from agentops.readiness import readiness
from evidence.storage import DurableFolder
from runs import actions
from runs.clock import HOUR_MS, now_ms
from runs.engine import leases
from runs.ingest.live.models import Trace
from runs.models import Run
from runs.money.budget_editing import set_budget
from runs.monitoring import heartbeats
from runs.monitoring.health import health_of
from runs.monitoring.models import Heartbeat, ProviderFault, ProviderTicket
from tests.support.programs import free_ports
from tests.support.serving import token_for
from tests.web.site import client_for

INSTALL_TOKEN = "m" * 32


def get(path, token):
    return Client().get(path, headers={"Authorization": f"Bearer {token}"})


def scrape(token):
    families = text_string_to_metric_families(get("/metrics", token).content.decode())
    return {
        (sample.name.removeprefix("agentops_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def codes(actor):
    return [problem.code for problem in health_of(actor, readiness).problems]


def test_a_service_that_is_down_a_split_store_a_mistyped_limit_and_a_spent_budget_are_problems(admin, settings):
    for role in heartbeats.ROLES:
        heartbeats.beat(role, 2, 1, [])
    assert codes(admin) == []
    require_the_same_store()

    Heartbeat.objects.filter(role="worker").update(store="bucket elsewhere")
    settings.REDIS_URL = f"redis://127.0.0.1:{free_ports(1)[0]}/0"
    settings.AGENTOPS_PROVIDER_CALLS = {"": 5, "stand-in": 1, "standin": 1}
    settings.AGENTOPS_METRICS_TOKEN = INSTALL_TOKEN
    set_budget(admin, day_usd="0")

    assert codes(admin) == ["service_down", "split_store", "unknown_endpoint", "budget_reached"]
    with pytest.raises(Conflict, match="in bucket elsewhere, and this one in folder"):
        require_the_same_store()
    gauges = scrape(INSTALL_TOKEN)
    assert [gauges["service_up", name] for name in ("broker", "blobs")] == [0, 1]
    assert gauges["budget_spent_percent", "day", "default"] == 100
    Heartbeat.objects.filter(role="worker").update(seen_ms=now_ms() - heartbeats.SILENT_MS)
    require_the_same_store()


def test_a_folder_of_blobs_is_known_by_whatever_path(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    one, same, other = (DurableFolder(tmp_path / name).identity for name in ("blobs", "link/blobs", "other"))
    assert one == same != other


def test_processes_fall_silent_and_age_out(admin, monkeypatch):
    monkeypatch.setattr("agentops.startup.start", lambda: None)
    assert codes(admin) == ["no_worker", "no_scheduler"]
    heartbeats.beat("worker", 16, 3, [])
    heartbeats.beat("scheduler", 0, 0, [])
    done = CliRunner().invoke(main, ["health"], catch_exceptions=False)
    assert (done.exit_code, "Nothing is wrong" in done.output, "3/16" in done.output) == (0, True, True)

    heartbeats.beat("scheduler", 0, 0, ["upkeep"])
    Heartbeat.objects.filter(role="worker").update(seen_ms=now_ms() - heartbeats.SILENT_MS)
    done = CliRunner().invoke(main, ["health", "--json"], catch_exceptions=False)
    shown = json.loads(done.stdout)
    assert (done.exit_code, [one["code"] for one in shown["problems"]]) == (1, ["no_worker", "stuck_chore"])
    assert [one["alive"] for one in shown["processes"]] == [False, True]

    Heartbeat.objects.filter(role="worker").update(seen_ms=now_ms() - heartbeats.FORGOTTEN_MS - 1)
    ProviderFault.objects.create(workspace=admin.workspace, at_ms=now_ms() - HOUR_MS - 1)
    heartbeats.beat("scheduler", 0, 0, [])
    assert (Heartbeat.objects.get().role, ProviderFault.objects.count()) == ("scheduler", 0)


def test_each_way_in_shows_what_is_wrong_in_its_own_workspace(lab, admin, settings, django_assert_num_queries):
    settings.AGENTOPS_METRICS_TOKEN, settings.AGENTOPS_SEAL_DIR = INSTALL_TOKEN, "seals"
    other = Actor(create_workspace(admin, "other"), admin.role, admin.id)
    for role in heartbeats.ROLES:
        heartbeats.beat(role, 2, 1, [])
    lab.model.inject("503", "429", "503", "402")
    lab.run()
    queued, stalled, in_line, backing_off, paused, just_taken = (
        actions.start_run(admin, "clerk", "Go.", {"world": "w"}) for _ in range(6)
    )
    for run in (stalled, in_line):
        leases.acquire(run.uid)
    actions.pause(admin, paused.uid)
    Run.objects.update(updated_ms=F("updated_ms") - HOUR_MS, wake_ms=F("wake_ms") - HOUR_MS)
    leases.acquire(just_taken.uid)
    Run.objects.filter(pk=backing_off.pk).update(wake_ms=now_ms() + 60_000)
    for run_id in ("", in_line.uid):
        ProviderTicket.objects.create(endpoint="default", slots=1, run_uid=run_id, until_ms=now_ms() + 60_000)
    Trace.objects.create(workspace=admin.workspace, due_ms=now_ms() - HOUR_MS)

    assert (codes(admin), codes(other)) == (["long_queue", "stalled_runs", "provider_errors", "late_chore"], [])
    token = token_for(admin, Role.ADMIN)
    shown = get("/api/v1/health/", token).json()
    assert (shown["ok"], shown["queued_runs"], shown["oldest_queued"]["run"]) == (False, 1, queued.uid)
    assert [one["run"] for one in shown["longest_stalled"]] == [stalled.uid]
    page = client_for(admin, "ada", Role.ADMIN).get("/admin/health/").content.decode()
    assert set(re.findall(r"run_[a-z0-9]{12}", page)) == {queued.uid, stalled.uid}

    with django_assert_num_queries(17):
        every = scrape(INSTALL_TOKEN)
    assert 3600 <= every["oldest_due_run_seconds", "default"] < 3700
    expected = {
        ("runs", "queued", "default"): 5,
        ("runs", "failed", "default"): 1,
        ("runs", "queued", "other"): 0,
        ("runs_due", "default"): 1,
        ("runs_stalled", "default"): 1,
        ("provider_errors_last_hour", "provider_error", "default"): 2,
        ("provider_errors_last_hour", "rate_limited", "default"): 1,
        ("provider_errors_last_hour", "no_balance", "default"): 1,
        ("provider_calls_waiting", "default"): 1,
        ("processes", "worker", "alive"): 1,
        ("worker_threads_busy",): 1,
        ("upkeep_backlog", "traces"): 1,
        ("upkeep_backlog", "seals"): 2,
        ("upkeep_backlog", "costs"): 2,
    }
    assert {key: every[key] for key in expected} == expected
    theirs = scrape(token_for(other, Role.ADMIN))
    assert [key for key in theirs if "default" in key and not key[0].startswith("provider_calls")] == []
    assert (theirs["upkeep_backlog", "index"], every["upkeep_backlog", "index"] > 0) == (0, True)
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert set(re.findall(r"\bagentops_(\w+)", manual)) == {"budget_spent_percent", *(key[0] for key in every)}


def test_the_metrics_are_never_public(admin, settings):
    refused = ("", INSTALL_TOKEN, "é", token_for(admin), token_for(admin, Role.ADMIN, scopes=["ingest"]))
    assert [get("/metrics", token).status_code for token in refused] == [401, 401, 401, 403, 403]
    settings.AGENTOPS_METRICS_TOKEN = INSTALL_TOKEN
    assert [get("/metrics", token).status_code for token in ("", "m" * 31, INSTALL_TOKEN)] == [401, 401, 200]
