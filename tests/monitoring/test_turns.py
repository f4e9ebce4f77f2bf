"""Fair turns between workspaces, and a queue of wake-ups that stays short."""

from django.db import connection

from access.models import Workspace
from runs.clock import back_of_the_line
from runs.engine import leases, sweeper, turns
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import Run
from tests.support.agents import filler


def queue(workspace, count):
    names = [f"run_{workspace.slug}{number}" for number in range(count)]
    Run.objects.bulk_create(Run(uid=name, workspace=workspace, status="queued", created_ms=0) for name in names)
    return names


def take(chooser):
    with chooser.next() as lease:
        return lease and lease.run.uid


def test_workspaces_take_turns_and_one_with_fewer_threads_goes_first(transactional_db):
    a, b, c = (
        queue(Workspace.objects.create(slug=slug, name=slug), size) for slug, size in zip("abc", (5, 3, 1), strict=True)
    )
    chooser = turns.Turns()

    assert sorted(take(chooser) for _ in range(3)) == [a[0], b[0], c[0]]
    with chooser.next() as slow:
        busy, other = (a, b) if slow.run.uid == a[1] else (b, a)
        assert [take(chooser), take(chooser)] == other[1:3]
    assert {take(chooser) for _ in range(4)} == {*busy[2:], *other[3:], None}


def test_a_run_goes_behind_those_that_waited_through_its_slice(lab):
    first, second = lab.start(*filler(3, lines=1)), lab.start(*filler(3, lines=1))
    chooser, order = turns.Turns(), []
    for _ in range(4):
        with chooser.next() as lease:
            order.append(lease.run.uid)
            drive(lease, Conduct(slice_steps=2))

    assert (order, take(chooser)) == ([first.uid, second.uid] * 2, None)


def test_a_dead_drivers_run_is_due_at_once(admin):
    lost, held = queue(admin.workspace, 2)
    for run_id in (lost, held):
        leases.acquire(run_id)
    Run.objects.filter(uid=lost).update(lease_process="1@-1000")

    assert (sweeper.wake_orphans(held), sweeper.wake_orphans(lost)) == ([], [lost])
    assert list(turns.firsts([]).values()) == [lost]


def test_the_first_of_a_long_line_is_found_without_sorting_it(admin):
    with connection.cursor() as cursor:
        Run.objects.bulk_create(
            Run(uid=f"r{n}", workspace=admin.workspace, status="queued", created_ms=0, wake_ms=back_of_the_line())
            for n in range(300)
        )
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE runs_run")
        asked = []
        with connection.execute_wrapper(lambda run, *query: asked.append(query[:2]) or run(*query)):
            assert turns.firsts(["r0"]) == {admin.workspace.pk: "r1"}
        [(sql, values)] = asked
        cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}", values)
        plan = str(cursor.fetchall())

    assert ("runs_in_line" in plan, "Sort" in plan, "TEMP B-TREE" in plan) == (True, False, False), plan
