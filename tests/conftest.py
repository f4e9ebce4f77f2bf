import pytest
from django.db import connections

from access.actors import command_line_actor
from agentops.demo.standin import StandIn
from runs.tools.pools import close_pools
from tests.support.agents import Lab
from tests.support.processes import Install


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


@pytest.fixture
def install(tmp_path):
    install = Install(tmp_path)
    yield install
    install.close()


def pytest_addoption(parser):
    parser.addoption("--database-tests", action="store_true", help="only the tests that use a database")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-tests"):
        uses_one = {"db", "transactional_db", "install"}
        items[:] = [
            item
            for item in items
            if (uses_one & set(item.fixturenames) or item.get_closest_marker("django_db"))
            and not item.get_closest_marker("installing")
        ]
