import pytest
from django.db import connections

from access.actors import command_line_actor
from agentops.demo.standin import StandIn
from runs.tools.pools import close_pools
from tests.support.agents import Lab


@pytest.fixture
def admin(transactional_db):
    return command_line_actor()


@pytest.fixture
def lab(admin, tmp_path, monkeypatch, settings):
    """An agent on a real stand-in server, with real tool processes."""
    settings.AGENTOPS_BACKOFF_SECONDS = 0.005
    lab = Lab(admin, tmp_path)
    with StandIn(lambda request: lab.brain(request), keep_requests=True, api_key="sk-test-0123456789") as lab.model:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", lab.model.url)
        monkeypatch.setenv("DEEPSEEK_API_KEY", lab.model.api_key)
        yield lab
        lab.join_threads()
    close_pools()
    connections.close_all()
