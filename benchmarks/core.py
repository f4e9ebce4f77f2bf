"""The cost of a step, of storage and of a resume, beside LangGraph and DBOS. See docs/benchmarks.md."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks import contenders, measuring, workload
from benchmarks.report import report

STEPS = 1000
# It stores the whole history at every checkpoint, which is gigabytes by step 1,000.
LANGGRAPH_DEFAULT_STEPS = 200
RUN_LONG = (contenders.OURS, contenders.LANGGRAPH_DELTAS, contenders.DBOS_TUNED, contenders.FLOOR)


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Side-by-side rounds.")
@click.option("--long-steps", type=click.IntRange(STEPS), default=10_000, show_default=True, help="The long run.")
def main(rounds: int, long_steps: int) -> None:
    steps = dict.fromkeys(contenders.CLASSES, STEPS) | {contenders.LANGGRAPH_DEFAULT: LANGGRAPH_DEFAULT_STEPS}
    results: dict[str, list[measuring.Figures]] = {name: [] for name in steps}
    growth = {}
    with tempfile.TemporaryDirectory(prefix="agentops-benchmark-") as folder:
        log = Path(folder) / "service.log"
        workload.write_log(log, long_steps)
        for number in range(1, rounds + 1):
            print(f"Round {number} of {rounds}", file=sys.stderr)
            for name, figures in measuring.side_by_side(log, steps).items():
                results[name].append(figures)
        for name in RUN_LONG:
            print(f"{long_steps:,} steps of {name}", file=sys.stderr)
            growth[name] = measuring.short_and_long(log, name, STEPS, long_steps)
    print(report(results, growth))


if __name__ == "__main__":
    main()
