"""The exact number of queries of every page and of a step. TEST_PIN_QUERIES=1 writes today's into the table."""

import os
import re
import time
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from django.db import connection

from access.models import Role
from agentops.web import routing, urls
from runs.engine import crashpoints
from runs.engine.foreground import drive_until_stopped
from tests.support.agents import call, filler
from tests.web.routes import every_route
from tests.web.site import client_for, run_in_doubt
from tests.web.test_access import ruled, unruled

TABLE = Path(__file__).with_name("query_counts.tsv")
DATABASES = ("sqlite", "postgresql")


@contextmanager
def queries():
    """Those of this thread, without the statements that only open a transaction."""
    made = []

    def note(execute, sql, *more):
        if not sql.startswith(("BEGIN", "SAVEPOINT", "RELEASE")):
            made.append(sql)
        return execute(sql, *more)

    with connection.execute_wrapper(note):
        yield made


def check(counts, prefix):
    """The table's lines whose names have this prefix must be these and no others."""
    rows = [line.split("\t") for line in TABLE.read_text().splitlines()[1:]]
    table = {name: dict(zip(DATABASES, figures, strict=True)) for *figures, name in rows}
    pinned = {name: row[connection.vendor] for name, row in table.items() if name.startswith(prefix)}
    found = {name: str(count) for name, count in counts.items()}
    if os.environ.get("TEST_PIN_QUERIES"):
        table = {name: row for name, row in table.items() if name not in pinned or name in found}
        for name, count in found.items():
            table.setdefault(name, dict.fromkeys(DATABASES, count))[connection.vendor] = count
        lines = [(*DATABASES, "what"), *((*table[name].values(), name) for name in sorted(table))]
        TABLE.write_text("".join("\t".join(line) + "\n" for line in lines))
        return
    changed = [
        f"{name}: {pinned.get(name, 'not in the table')} -> {found.get(name, 'gone')}"
        for name in sorted(pinned | found)
        if pinned.get(name) != found.get(name)
    ]
    assert not changed, "\n".join([*changed, "If that is meant, run this again with TEST_PIN_QUERIES=1."])


def test_each_page_makes_the_queries_in_the_table(lab, admin, monkeypatch):
    routes = every_route(lab, run_in_doubt(lab, call("note", kind="constraint", text="Pay once.")))
    assert unruled(routes, urls.urlpatterns, routing.SOCKETS) == set()
    client, counts = client_for(admin, "ada", Role.ADMIN), {}
    # Nothing lapses, falls due or runs out of patience, however slow the machine is.
    for clock in ("time", "time_ns", "monotonic"):
        monkeypatch.setattr(time, clock, lambda now=getattr(time, clock)(): now)  # noqa: B008

    # Addresses that are only declared as changes are asked too, in case they have a page.
    pages = {path for path, rule in ruled(routes) if rule.method == "get"}
    for path in dict.fromkeys([*dict(ruled(routes)), *routes.public]):
        # The API has tests of its own, and its schema is slow to make.
        if path.startswith("/api/v1/"):
            continue
        # The first request fills what the process remembers, whatever earlier tests have left there.
        if client.get(path).status_code != 200 and path not in pages:
            continue
        with queries() as made:
            b"".join(client.get(path))
        counts["GET " + re.sub(r"\b([a-z]+)_[a-z0-9]{12}\b", r"<\1>", path)] = len(made)
    monkeypatch.undo()
    check(counts, "GET ")


def test_a_step_makes_the_queries_in_the_table(lab, monkeypatch):
    run, marks = lab.start(*filler(20, lines=1)), []
    with queries() as made:
        monkeypatch.setattr(crashpoints, "watchers", [lambda at: at == "before_request" and marks.append(len(made))])
        drive_until_stopped(run)
    steps = Counter(end - start for start, end in pairwise(marks[1:]))
    check({"step": steps.most_common(1)[0][0], "step with a checkpoint": max(steps)}, "step")
