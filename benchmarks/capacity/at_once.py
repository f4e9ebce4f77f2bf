"""Many runs at once, against a model that takes its time."""

import statistics
import time

from benchmarks.capacity.meter import OTHERS, OURS
from benchmarks.capacity.model import STEPS
from benchmarks.capacity.sites import Site

_STEP_MS = (
    "SELECT ms FROM (SELECT at_ms - lag(at_ms) OVER (PARTITION BY run_id ORDER BY seq) AS ms FROM runs_event"
    " WHERE kind = 'model_reply') AS steps WHERE ms IS NOT NULL"
)


def measure(site: Site, runs: int, latency: float) -> list[str]:
    """Prints the figures, and returns what went wrong."""
    meter, connections = site.meter(), 0
    site.start_runs(runs)
    while site.active_runs():
        meter.weigh()
        connections = max(connections, site.connections())
        time.sleep(1)
    cpu, most_held = meter.cpu_seconds(), site.model.counts()[1]
    extra = sorted(ms - latency * 1000 for (ms,) in site.rows(_STEP_MS))

    print("| Processes | At most | Peak MB | CPU ms a step |\n|---|---|---|---|")
    for kind in (*OURS, *OTHERS):
        figures = meter.peak_processes[kind], meter.peak_bytes[kind] / 1e6, cpu[kind] / runs / STEPS * 1000
        print("| {} | {} | {:,.0f} | {:.1f} |".format(kind, *figures))
    print("\n| Measure | Figure |\n|---|---|")
    print(f"| Requests that the stand-in held at once | {most_held} |")
    print(f"| Peak memory of AgentOps' processes together | {meter.peak_of_ours / 1e6:,.0f} MB |")
    print(f"| Database connections, at most | {connections} |")
    spread = statistics.median(extra), extra[len(extra) * 95 // 100], extra[-1]
    print(
        "| A step beyond the model's {:g} s: median, 95th, most | {:,.0f}, {:,.0f}, {:,.0f} ms |".format(
            latency, *spread
        )
    )
    print(f"| Cores that other work took | {meter.cores_of_other_work():.1f} |\n", flush=True)
    return site.violations(runs) + ([f"only {most_held} requests were in flight together"] if most_held < runs else [])
