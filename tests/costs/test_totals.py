"""The tables that spare a report from reading every run, or all of one."""

import random
from collections import Counter
from datetime import date, timedelta
from itertools import product

from runs.insights.costs import counting, pools, reports, sheets
from runs.insights.costs.models import SUMS
from runs.insights.costs.profiles import examine
from runs.insights.costs.reports import CostFilter, Spent
from tests.support.agents import budget, filler

DAYS = [date(2026, 7, 1) + timedelta(days) for days in range(3)]


def test_pooled_totals_are_those_of_the_rows_under_any_filter_as_tasks_grow(admin):
    chance, tasks = random.Random(1), {}
    for _ in range(50):
        old = tasks.get(task := chance.randrange(25), [])
        cell = {"day": DAYS, "agent": "ab", "model": "mn", "book": ["real", "real", "stand_in"]}
        row = {name: chance.choice(values) for name, values in cell.items()}
        row |= {"task": task, "workspace_id": admin.workspace.pk, **{name: chance.randrange(2**63) for name in SUMS}}
        tasks[task] = [*old, row]
        pools.exchange(old, tasks[task])

    for by, agent, since in product(("day", "agent", "model"), ("", "a"), DAYS):
        groups = {}
        for row in (row for rows in tasks.values() for row in rows):
            if agent in row["agent"] and row["day"] >= since:
                seen, sums = groups.setdefault((str(row[by]), row["book"]), (set(), Counter()))
                seen.add(row["task"])
                sums.update({name: row[name] for name in SUMS})
        found = {(one.key, one.book): one for one in reports.spent(admin, by, CostFilter(agent=agent, since=since))}
        assert found == {key: Spent.of(*key, len(seen), sums) for key, (seen, sums) in groups.items()}


def test_a_long_run_that_is_counted_is_billed_without_its_events(lab, admin, read, monkeypatch):
    for module in (sheets, reports):
        monkeypatch.setattr(module, "LONG_RUN_EVENTS", 10)
    monkeypatch.setattr(sheets, "SHEET_CHARGES", 4)
    run = lab.run(*filler(14, lines=400), tables=budget(4000))
    (profile, charges), fresh = examine(run), reports.bill(run)
    pages = [f"/runs/{run.uid}/cost/{query}" for query in ("", "?misses", "?skip=7")]
    texts = [read(page).text for page in pages]
    counting.catch_up(admin.workspace)

    monkeypatch.setattr(reports, "_examined", None)
    stored = reports.bill(lab.fresh(run))
    assert (stored.totals, stored.profile, list(stored.charges)) == (fresh.totals, profile, charges)
    assert list(stored.missed) == fresh.missed != []
    for place in (0, 5, -1, slice(3, 9), slice(7, 999), slice(999, 1000), slice(None, None, -3)):
        assert stored.charges[place] == charges[place]
    assert [read(page).text for page in pages] == texts
