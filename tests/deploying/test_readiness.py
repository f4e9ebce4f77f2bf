"""/readyz and the pulse, with one thing wrong at a time."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner
from django.db.migrations.recorder import MigrationRecorder

from agentops import beating, pulse, readiness
from agentops.cli.main import main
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


@pytest.mark.parametrize(
    ("status", "media_type", "body", "said"),
    [
        (503, "application/json", b'{"database": true, "broker": false}', "Not ready: broker."),
        (500, "text/plain", b"Internal Server Error", "answered with HTTP 500."),
        (503, "text/html", b"<h1>No upstream</h1>", "answered with HTTP 503."),
        (200, "text/html", b"<h1>Sign in</h1>", "is neither a server's /readyz nor a pulse file."),
    ],
)
def test_a_probe_says_what_the_server_answered(status, media_type, body, said):
    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            self.send_header("Content-Type", media_type)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        result = CliRunner().invoke(main, ["probe", f"http://127.0.0.1:{server.server_port}/readyz"])
    assert (result.exit_code, said in result.output) == (1, True), result.output
