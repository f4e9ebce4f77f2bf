"""The cost of a step, of storage and of a resume, beside LangGraph and DBOS. See docs/benchmarks.md."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks import contenders, measuring, workload
from benchmarks.databases import DATABASES, chosen, database_option
from benchmarks.lanes import Track
from benchmarks.report import report

STEPS = 1000
# It stores the whole history at every checkpoint, which is gigabytes by step 1,000.
LANGGRAPH_DEFAULT_STEPS = 200
# No target is judged on these.
FIRST_ROUND_ONLY = (contenders.OURS_FULL, contenders.LANGGRAPH_DEFAULT, contenders.DBOS_DEFAULT)
RUN_LONG = (contenders.OURS, contenders.LANGGRAPH_DELTAS, contenders.DBOS_TUNED, contenders.FLOOR)


@click.command(help=__doc__)
@database_option
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Side-by-side rounds.")
@click.option("--steps", type=click.IntRange(100), default=STEPS, show_default=True, help="In each of those.")
@click.option("--long-steps", type=click.IntRange(0), default=10_000, show_default=True, help="0 for no long run.")
@click.option("--profile", is_flag=True, help="Only show where AgentOps' steps spend their time.")
def main(database: str | None, rounds: int, steps: int, long_steps: int, profile: bool) -> None:
    if 0 < long_steps < STEPS:
        raise click.BadParameter(f"It is 0, or at least {STEPS:,}.", param_hint="--long-steps")
    databases = chosen(database, "benchmarks.core")
    with tempfile.TemporaryDirectory(prefix="agentops-benchmark-") as folder:
        log = Path(folder) / "service.log"
        workload.write_log(log, steps if profile else max(steps, long_steps))
        for track in (Track(each, log) for each in databases):
            print(f"### {DATABASES[track.database]}\n", flush=True)
            print(measuring.profile(track, steps) if profile else _race(track, rounds, steps, long_steps), end="\n\n")


def _race(track: Track, rounds: int, steps: int, long_steps: int) -> str:
    counts = dict.fromkeys(contenders.CLASSES, steps)
    counts[contenders.LANGGRAPH_DEFAULT] = min(steps, LANGGRAPH_DEFAULT_STEPS)
    results: dict[str, list[measuring.Figures]] = {name: [] for name in counts}
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr)
        entered = {name: count for name, count in counts.items() if number == 1 or name not in FIRST_ROUND_ONLY}
        for name, figures in measuring.side_by_side(track, entered).items():
            results[name].append(figures)
    growth = {}
    for name in RUN_LONG if long_steps else ():
        print(f"{long_steps:,} steps of {name}", file=sys.stderr)
        growth[name] = measuring.short_and_long(track, name, STEPS, long_steps)
    return report(track.database, results, growth)


if __name__ == "__main__":
    main()
