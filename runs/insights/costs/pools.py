"""Running totals of `Spend`, so that a report's time grows with its days and agents, and not with its runs.

Tasks that spent on the very same days, agents, models and books share a pool. Any filter then takes in either all of
a pool's tasks or none, so that each is still counted once.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from django.db import connection

from runs.insights.costs.models import SUMS, PooledSpend

# Any number will do, as long as nothing else locks it.
_LOCK = 0x53_70_65_6E_64
_CELL = ("day", "agent", "model", "book")
Cell = tuple[date, str, str, str]
Row = Mapping[str, Any]


def lock() -> None:
    """One counter at a time, until its transaction ends. SQLite's transaction already holds the whole database."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])


def exchange(old: Iterable[Row], new: Iterable[Row]) -> None:
    """Takes the values of all the `Spend` rows of some tasks, from before a change and from after it."""
    changes: dict[tuple[str, int, Cell], Counter[str]] = defaultdict(Counter)
    for rows, sign in ((old, -1), (new, 1)):
        for workspace, cells in _tasks(rows):
            pool = hashlib.sha256(repr((workspace, sorted(cells))).encode()).hexdigest()[:32]
            for cell, sums in cells.items():
                changes[pool, workspace, cell].update({name: sign * n for name, n in {**sums, "tasks": 1}.items()})
    stored = PooledSpend.objects.filter(pool__in={pool for pool, _, _ in changes})
    for row in stored:
        total = changes[row.pool, row.workspace_id, (row.day, row.agent, row.model, row.book)]
        total.update({**dict(zip(SUMS, unpacked(row.sums), strict=True)), "tasks": row.tasks})
    stored.delete()
    PooledSpend.objects.bulk_create(
        PooledSpend(
            pool=pool,
            workspace_id=workspace,
            tasks=total["tasks"],
            sums=" ".join(str(total[name]) for name in SUMS),
            **dict(zip(_CELL, cell, strict=True)),
        )
        for (pool, workspace, cell), total in changes.items()
        if total["tasks"] > 0
    )


def unpacked(sums: str) -> list[int]:
    return list(map(int, sums.split()))


def _tasks(rows: Iterable[Row]) -> list[tuple[int, dict[Cell, Counter[str]]]]:
    tasks: dict[tuple[int, str], dict[Cell, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in rows:
        cell = (row["day"], row["agent"], row["model"], row["book"])
        tasks[row["workspace_id"], row["task"]][cell].update({name: row[name] for name in SUMS})
    return [(workspace, cells) for (workspace, _), cells in tasks.items()]
