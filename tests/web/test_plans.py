"""SQLite has no statistics here, and will walk every run by a wrong index if a query lets it."""

import pytest
from django.db import connection

from access.models import Role
from runs.models import Run
from tests.web.site import client_for

PAGES = ("/", "/runs/", "/runs/?status=paused", "/stopped/", "/inbox/", "/costs/", "/admin/health/")


def instructions_for(client, path):
    """In hundreds, of SQLite's virtual machine. Unlike a time, this is the same in every run."""
    ticks = []
    connection.ensure_connection()
    connection.connection.set_progress_handler(lambda: ticks.append(1), 100)
    try:
        assert client.get(path).status_code == 200
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(ticks)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL chooses by its statistics")
def test_pages_do_no_more_work_for_runs_that_they_do_not_show(admin):
    client, work = client_for(admin, "ada", Role.ADMIN), []
    ended = {"workspace": admin.workspace, "created_ms": 1, "head_hash": b"", "status": "completed", "counted": True}
    for numbers in (range(200), range(200, 3000)):
        Run.objects.bulk_create(Run(uid=f"run_{number:012}", **ended) for number in numbers)
        work.append({path: instructions_for(client, path) for path in PAGES})
    few, many = work
    assert few["/runs/"] > 0
    assert {path: (few[path], many[path]) for path in PAGES if many[path] > few[path] + 20} == {}
