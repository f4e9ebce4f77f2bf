"""A long queue of runs, against a model with no latency."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.capacity.meter import OTHERS, OURS, Meter
from benchmarks.capacity.sites import Site

PARTS = 10
_UNINDEXED = "SELECT count(*) FROM evidence_blob WHERE id >= (SELECT blob_key FROM evidence_indexprogress)"
_UNCOUNTED = "SELECT count(*) FROM runs_run WHERE NOT counted AND status = 'completed'"
_WAL = "SELECT pg_current_wal_lsn() - '0/0'"
_TABLES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"


@dataclass(frozen=True)
class Mark:
    ended: int
    at: float
    cpu: dict[str, float]
    wal: int


def measure(site: Site, runs: int) -> list[str]:
    """Prints the figures, and returns what went wrong."""
    meter, tables = site.meter(), dict(site.rows(_TABLES))
    first = last = _mark(site, meter, 0)
    connections = 0
    print(
        "| Runs ended | Runs a second | Workers' CPU ms a run | PostgreSQL's | WAL kB a run | Blobs to index"
        " | Ended runs to count | Workers' peak MB |\n|---|---|---|---|---|---|---|---|"
    )
    with ThreadPoolExecutor(1) as caller:
        starting = caller.submit(lambda: (site.start_runs(runs), time.monotonic())[1])
        while last.ended < runs:
            time.sleep(1)
            if starting.done():
                starting.result()
            connections = max(connections, site.connections())
            ended = site.one("SELECT count(*) FROM runs_run WHERE status NOT IN ('queued', 'running')")
            if ended * PARTS // runs > last.ended * PARTS // runs:
                before, last = last, _mark(site, meter, ended)
                meter.weigh()
                _show_part(site, before, last, meter.peak_bytes["Workers"])
    other_work = meter.cores_of_other_work()
    indexed, counted = _wait_for_upkeep(site)
    end = _mark(site, meter, runs)

    print("\n| Processes | CPU ms a run | Peak MB |\n|---|---|---|")
    for kind in (*OURS, *OTHERS):
        print(f"| {kind} | {end.cpu[kind] / runs * 1000:.1f} | {meter.peak_bytes[kind] / 1e6:,.0f} |")
    grown = {name: (size - tables[name]) / runs / 1000 for name, size in site.rows(_TABLES)}
    largest = ", ".join(f"`{name}` {grown[name]:.1f}" for name in sorted(grown, key=grown.get, reverse=True)[:5])
    print("\n| Measure | Figure |\n|---|---|")
    print(f"| All started, all ended | {starting.result() - first.at:,.0f} s, {last.at - first.at:,.0f} s |")
    print(f"| Runs a second | {runs / (last.at - first.at):.1f} |")
    print(f"| All indexed, all counted, after the last run | {indexed:,.0f} s, {counted:,.0f} s |")
    print(f"| Database, kB a run | {sum(grown.values()):.1f}: {largest} |")
    print(f"| WAL, kB a run | {(end.wal - first.wal) / runs / 1000:,.0f} |")
    print(f"| Database connections, at most | {connections} |")
    print(f"| Cores that other work took | {other_work:.1f} |\n", flush=True)
    return site.violations(runs)


def _mark(site: Site, meter: Meter, ended: int) -> Mark:
    return Mark(ended, time.monotonic(), meter.cpu_seconds(), int(site.one(_WAL)))


def _show_part(site: Site, before: Mark, now: Mark, peak_bytes: int) -> None:
    runs = now.ended - before.ended
    workers, database = ((now.cpu[kind] - before.cpu[kind]) / runs * 1000 for kind in ("Workers", "PostgreSQL"))
    print(
        f"| {now.ended:,} | {runs / (now.at - before.at):.1f} | {workers:.0f} | {database:.0f}"
        f" | {(now.wal - before.wal) / runs / 1000:,.0f} | {site.one(_UNINDEXED):,} | {site.one(_UNCOUNTED):,}"
        f" | {peak_bytes / 1e6:,.0f} |",
        flush=True,
    )


def _wait_for_upkeep(site: Site) -> tuple[float, float]:
    began, took = time.monotonic(), {}
    while len(took) < 2:
        for backlog in {_UNINDEXED, _UNCOUNTED} - took.keys():
            if not site.one(backlog):
                took[backlog] = time.monotonic() - began
        time.sleep(1)
    return took[_UNINDEXED], took[_UNCOUNTED]
