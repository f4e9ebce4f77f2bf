"""The figures as Markdown tables."""

import os
import platform
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version

import psycopg

from benchmarks.contenders import DBOS_TUNED, LANGGRAPH_DELTAS, LANGGRAPH_SNAPSHOTS, OURS
from benchmarks.databases import POSTGRESQL
from benchmarks.measuring import Figures, median_of
from benchmarks.timing import Time

Rounds = Mapping[str, Sequence[Figures]]
Growth = Mapping[str, tuple[Figures, Figures]]


def report(database: str, rounds: Rounds, growth: Growth) -> str:
    tables = [_side_by_side(rounds), *([_growth(growth)] if growth else []), _targets(rounds, growth)]
    return "\n\n".join([_setting(database), *tables])


def _setting(database: str) -> str:
    saver, engine = "sqlite", f"SQLite {sqlite3.sqlite_version}"
    if database == POSTGRESQL:
        with psycopg.connect(os.environ["TEST_DATABASE_URL"]) as server:
            saver, engine = "postgres", f"PostgreSQL {server.info.parameter_status('server_version')}"
    peers = ", ".join(f"{name} {version(name)}" for name in ("langgraph", f"langgraph-checkpoint-{saver}", "dbos"))
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()},"
        f" {engine}, {peers}. Times are wall ms, with CPU ms in brackets."
    )


def _side_by_side(rounds: Rounds) -> str:
    rows = []
    for name, each in rounds.items():
        figures, walls = median_of(each), [one.step.wall_ms for one in each]
        rows.append(
            [
                name,
                f"{figures.steps:,}",
                figures.stored.journal,
                _time(figures.step),
                f"{_number(min(walls))} to {_number(max(walls))}" if len(walls) > 1 else "",
                f"{figures.stored.megabytes:,.2f}",
                f"{figures.stored.megabytes_at_start:,.2f}",
                _time(figures.load.mean),
                _time(figures.load.slowest) if figures.load.slowest != figures.load.mean else "",
            ]
        )
    heading = ["", "Steps", "Journal", "A step", "Range of rounds", "MB", "MB at step 1", "Load", "Slowest load"]
    return _table(heading, rows)


def _growth(growth: Growth) -> str:
    short, long = (f"{figures.steps:,}" for figures in growth[OURS])
    rows = [
        [name, *map(_time, [early.step, late.step, early.load.mean, late.load.mean]), f"{late.stored.megabytes:,.1f}"]
        for name, (early, late) in growth.items()
    ]
    return _table(["", "Step 100", f"Step {long}", f"Load at {short}", f"Load at {long}", f"MB at {long}"], rows)


def _targets(rounds: Rounds, growth: Growth) -> str:
    medians = {name: median_of(each) for name, each in rounds.items()}
    ours, peers = medians[OURS], (LANGGRAPH_DELTAS, LANGGRAPH_SNAPSHOTS, DBOS_TUNED)
    quickest = min(peers, key=lambda name: medians[name].step.wall_ms)
    smallest = min(peers, key=lambda name: medians[name].stored.megabytes)
    readiest = min(peers, key=lambda name: medians[name].load.mean.wall_ms)
    size = ours.stored.megabytes / medians[smallest].stored.megabytes
    grown = {name: one.stored.megabytes - one.stored.megabytes_at_start for name, one in medians.items()}
    leanest = min(peers, key=lambda name: grown[name])
    added = grown[OURS] / grown[leanest]
    rows = [
        _target("A step", quickest, 0.75, ours.step, medians[quickest].step),
        ["Storage, with the search index", smallest, "0.75", f"{size:.2f}", _verdict(size, 0.75)],
        ["The same, without the empty schemas", leanest, "0.75", f"{added:.2f}", _verdict(added, 0.75)],
        *(
            _target(f"Load at {ours.steps:,}", name, 0.1, ours.load.mean, medians[name].load.mean)
            for name in dict.fromkeys([readiest, LANGGRAPH_DELTAS])
        ),
    ]
    if growth:
        early, late = growth[OURS]
        rows += [
            _target(f"Step {late.steps:,}", "our step 100", 1.2, late.step, early.step),
            _target(f"Load at {late.steps:,}", f"our load at {early.steps:,}", 1, late.load.mean, early.load.mean),
        ]
    return _table(["Target", "Against", "At most", "Reached", ""], rows)


def _target(what: str, against: str, goal: float, ours: Time, theirs: Time) -> list[str]:
    wall, cpu = ours.wall_ms / theirs.wall_ms, ours.cpu_ms / theirs.cpu_ms
    return [what, against, f"{goal:g}", f"{wall:.2f} ({cpu:.2f})", _verdict(wall, goal)]


def _verdict(ratio: float, goal: float) -> str:
    return "met" if ratio <= goal else "missed"


def _time(time: Time) -> str:
    return f"{_number(time.wall_ms)} ({_number(time.cpu_ms)})"


def _number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])
