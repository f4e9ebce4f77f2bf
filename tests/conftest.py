import compileall
import gc
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connections

from access.actors import command_line_actor
from agentops.demo.standin import StandIn
from runs.tools.pools import close_pools
from tests.support.agents import Lab
from tests.support.databases import empty_tables
from tests.support.describing import describe_once
from tests.support.processes import Install
from tests.support.programs import free_ports, program
from tests.support.s3 import S3Server
from tests.support.sizes import THOROUGH
from tests.support.stack import Stack

PACKAGES = ("access", "agentops", "benchmarks", "compaction", "evidence", "runs", "tests/support")


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """Real commits, as with pytest-django's fixture of this name, and a quicker clean-up."""
    with django_db_blocker.unblock():
        yield
        try:
            empty_tables()
        finally:
            connections.close_all()


@pytest.fixture
def admin(transactional_db):
    return command_line_actor()


@pytest.fixture
def lab(admin, tmp_path, monkeypatch, settings):
    """An agent on a real stand-in server, with real tool processes."""
    settings.AGENTOPS_BACKOFF_SECONDS = 0.005
    monkeypatch.setattr("runs.agents.folder.describe_tools", describe_once)
    # The model speaks plain HTTP, and each test's client would spend 60 ms on loading certificates.
    monkeypatch.setenv("SSL_CERT_FILE", "")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    lab = Lab(admin, tmp_path)

    def think(request):
        try:
            return lab.brain(request)
        finally:
            # A brain that queries would otherwise take one of the pool's connections away for good.
            connections.close_all()

    with StandIn(think, keep_requests=True, api_key="sk-test-0123456789") as lab.model:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", lab.model.url)
        monkeypatch.setenv("DEEPSEEK_API_KEY", lab.model.api_key)
        yield lab
        lab.join_threads()
    close_pools()
    connections.close_all()


@pytest.fixture(scope="session")
def migrated_install(tmp_path_factory):
    """Made by the product in each session, so that it cannot fall behind the migrations."""
    install = Install(tmp_path_factory.mktemp("migrated"))
    install.run("init", "unused")
    yield install
    install.close()


@pytest.fixture
def install(request, tmp_path):
    new = request.node.get_closest_marker("new_home")
    install = Install(tmp_path, None if new else request.getfixturevalue("migrated_install"))
    yield install
    install.close()


@pytest.fixture
def stack(tmp_path):
    """The services of docker-compose.yml, as plain processes. None is started yet."""
    with closing(Stack(tmp_path)) as stack:
        yield stack


@pytest.fixture
def s3(tmp_path):
    with closing(S3Server(tmp_path / "s3")) as server:
        server.start()
        yield server


@pytest.fixture
def redis_server(tmp_path):
    [port] = free_ports(1)
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        assert any(b"Ready to accept" in line for line in server.stdout)
        server.url = f"redis://127.0.0.1:{port}/0"
        yield server
        server.kill()


def pytest_addoption(parser):
    parser.addoption(
        "--api-examples", type=int, default=4 if THOROUGH else 2, help="schemathesis' requests an operation"
    )
    parser.addoption("--database-tests", action="store_true", help="only the tests that depend on the database")


def pytest_configure(config):
    config.addinivalue_line("markers", "new_home: its `install` has no home yet, and an empty database")
    config.addinivalue_line("markers", "both_databases: runs on PostgreSQL too, whatever its fixtures and marks")
    if not hasattr(config, "workerinput"):
        # Tool processes never write bytecode, so each would compile our modules again.
        for package in PACKAGES:
            compileall.compile_dir(Path(__file__).parents[1] / package, quiet=2)


def pytest_collection_finish():
    # Spares every later collection of garbage a walk over all that has been imported.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-tests"):
        items[:] = filter(_runs_on_postgresql, items)


# About locks, plain SQL, types and limits, in which the two databases differ.
ON_BOTH_DATABASES = (
    *("access/", "api/test_conventions.py", "api/test_journeys.py", "compatibility/", "evidence/", "record/"),
    *("costs/test_accounting.py", "costs/test_signals.py", "ingest/test_storing.py", "money/", "schedules/", "traces/"),
    *("engine/test_capacity.py", "engine/test_effects.py", "engine/test_leases.py", "engine/test_outages.py"),
    *("engine/test_simulation.py::test_the_invariants", "engine/test_steps.py", "engine/test_subtasks.py"),
    *("monitoring/test_health.py", "monitoring/test_slots.py", "monitoring/test_turns.py", "notifying/"),
    *("retention/test_commands.py", "retention/test_policies.py", "retention/test_erasing.py::test_a_blob"),
    *(
        "cli/test_serving.py::test_two_workers",
        "tools/test_sql.py",
        "web/test_bad_input.py",
        "web/test_query_counts.py",
    ),
)


def _runs_on_postgresql(item):
    marks = {mark.name for mark in item.iter_markers()}
    uses_one = {"db", "transactional_db", "install"} & set(item.fixturenames) or "django_db" in marks
    chosen = THOROUGH or item.nodeid.removeprefix("tests/").startswith(ON_BOTH_DATABASES)
    return "both_databases" in marks or bool(uses_one and chosen and "installing" not in marks)
