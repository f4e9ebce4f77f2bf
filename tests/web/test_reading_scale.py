"""Search and the viewer, large against tiny. With -s it prints times; TEST_PAGE_SCALE sets the events."""

import json
import os
import random
import time

from django.db import connection
from django.test.utils import CaptureQueriesContext

from evidence.search import indexing
from runs.record import events as e
from runs.record.journal import Journal
from tests.web.site import stored_evidence

MEASURING = "TEST_PAGE_SCALE" in os.environ
EVENTS = int(os.environ.get("TEST_PAGE_SCALE") or 500)
RESULT_BYTES = 20_000_000 if MEASURING else 300_000


def measure(client, path):
    """The queries, the milliseconds of the first request and of the quickest, and the bytes."""
    times = []
    for _ in range(25 if MEASURING else 1):
        with CaptureQueriesContext(connection) as queries:
            began = time.perf_counter()
            response = client.get(path)
            times.append((time.perf_counter() - began) * 1000)
    assert response.status_code == 200, path
    assert len(response.content) < 200_000, path
    return len(queries), times[0], min(times), len(response.content)


def report(small, large):
    for name, (queries, first, quickest, size) in large.items():
        print(f"{name:22} {small[name][2]:6.1f} ms {quickest:6.1f} ms, first {first:6.0f} ms {size // 1000:4} KB")
        assert queries <= 20, name


def run_of(admin, events):
    chance, journal = random.Random(events), Journal.for_new_run(admin.workspace)
    words = ["".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(5000)]
    with journal.commit():
        journal.append(e.RunCreated(admin.id, 4, "m"), journal.prepare("Goal"))
        for number in range(events):
            text = (
                f"Invoice INV-{number:06} {'early ' * (number < events // 10)}{' '.join(chance.choices(words, k=40))}"
            )
            journal.append(e.ToolResult(None, "look", len(text), 1), journal.prepare(text))
    indexing.catch_up()
    return journal.run


def test_searching_a_long_run_takes_as_few_queries_as_a_short_one(admin, operator):
    def searches(run):
        texts = {"one hit": "INV-000007", "no hit": "absent", "every event": "invoice", "oldest tenth": "early"}
        scopes = {"run": f"&run={run.uid}", "all": ""}
        return {
            f"{name}, {scope}": measure(operator, f"/search/?q={text}{where}")
            for name, text in texts.items()
            for scope, where in scopes.items()
        }

    report(searches(run_of(admin, 30)), searches(run_of(admin, EVENTS)))


def test_large_results_make_small_pages(admin, operator):
    def pages(size):
        rows = [{"id": n, "name": f"Customer {n}", "note": "Late, again" * 5} for n in range(size // 100)]
        contents = {
            "table": "id,name,note\n" + "".join('{id},{name},"{note} {note:.20}"\n'.format(**row) for row in rows),
            "JSON table": json.dumps(rows),
            "JSON tree": json.dumps({"a": {"rows": rows}}),
            "log": "".join("ERROR {name} {note} {note:.20}\n".format(**row) for row in rows),
        }
        times = {}
        for name, content in contents.items():
            at = content.index(f"Customer {len(rows) // 2}")
            times[name] = measure(operator, f"/evidence/{stored_evidence(admin, content)}/?range={at}-{at + 9}")
        indexing.catch_up()
        return times | {"search": measure(operator, f"/search/?q=Customer+{len(rows) - 1}")}

    report(pages(1000), pages(RESULT_BYTES))
