import json
import shlex
import time
from datetime import datetime
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from access.models import Role
from agentops.cli.main import main
from tests.api.conftest import Api
from tests.gateway.conftest import door  # noqa: F401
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
    monkeypatch.setattr("agentops.startup.start", lambda: None)
    monkeypatch.setattr("agentops.cli.foreground._pause_on_signal", lambda *_: None)

    def run(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        admin.workspace.refresh_from_db()
        return json.loads(result.stdout) if "--json" in line else result.output

    return run


@pytest.fixture
def api(admin):
    return Api(token_for(admin, Role.ADMIN))


@pytest.fixture
def browser(admin):
    return client_for(admin, "ada", Role.ADMIN)
