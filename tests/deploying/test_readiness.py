"""/readyz and the pulse, with one thing wrong at a time."""

import threading
import time

import pytest
from django.db.migrations.recorder import MigrationRecorder

from agentops import beating, pulse, readiness
from tests.support.agents import wait_until

READY = dict.fromkeys(["database", "migrations", "broker", "blobs"], True)


def failing(client):
    response = client.get("/readyz")
    failed = [name for name, passed in response.json().items() if not passed]
    assert response.status_code == (503 if failed else 200)
    return failed


def test_readiness_names_what_is_wrong_and_not_why(client, admin, settings, tmp_path):
    assert client.get("/readyz").json() == READY
    newer = MigrationRecorder.Migration.objects.create(app="runs", name="9999_newer")
    try:
        assert failing(client) == ["migrations"]
    finally:
        newer.delete()
    (tmp_path / "file").touch()
    folder = {"BACKEND": "evidence.storage.DurableFolder", "OPTIONS": {"location": tmp_path / "file" / "blobs"}}
    settings.STORAGES = settings.STORAGES | {"default": folder}
    assert failing(client) == ["blobs"]


def test_a_check_that_hangs_fails_and_is_not_started_again(client, admin, monkeypatch):
    release, begun = threading.Event(), []
    monkeypatch.setitem(readiness._CHECKS, "broker", lambda: (begun.append(1), release.wait(30)))
    monkeypatch.setattr(readiness, "WAIT_SECONDS", 0.05)
    try:
        assert ["broker" in failing(client) for _ in range(3)] == [True] * 3
        assert wait_until(lambda: begun) == [1]
    finally:
        release.set()
    wait_until(lambda: not failing(client))


@pytest.mark.usefixtures("admin")
def test_a_pulse_shows_a_thread_that_is_stuck(monkeypatch):
    monkeypatch.setitem(beating.last_busy, "sweeper", time.monotonic())
    monkeypatch.setitem(beating.last_busy, "notifier", time.monotonic() - beating.STUCK_SECONDS)
    assert pulse.health() == READY | {"sweeper": True, "notifier": False}
