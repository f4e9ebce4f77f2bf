import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from access.models import Role
from tests.api.conftest import Api
from tests.gateway.conftest import door  # noqa: F401
from tests.support.command_line import command_runner
from tests.support.serving import token_for
from tests.web.site import client_for


class Clock:
    """The product's clock. It runs on from wherever it is set."""

    def __init__(self):
        self.ahead = 0

    def set(self, moment):
        self.ahead = int(datetime.fromisoformat(f"{moment}Z").timestamp() * 1e9) - time.time_ns()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("runs.clock.time", SimpleNamespace(time_ns=lambda: time.time_ns() + clock.ahead))
    # A Monday, at peak.
    clock.set("2027-01-04T02:00")
    return clock


@pytest.fixture
def agentops(admin, monkeypatch):
    monkeypatch.setattr("agentops.cli.foreground._pause_on_signal", lambda *_: None)
    command = command_runner(monkeypatch)

    def run(line, code=0):
        printed = command(line, code)
        admin.workspace.refresh_from_db()
        return printed

    return run


@pytest.fixture
def api(admin):
    return Api(token_for(admin, Role.ADMIN))


@pytest.fixture
def browser(admin):
    return client_for(admin, "ada", Role.ADMIN)
