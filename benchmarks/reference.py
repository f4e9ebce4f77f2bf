"""What three kinds of work cost with each lever pulled, from a folder of transcripts. No model is called.

python -m benchmarks.reference FOLDER [--budget N] [--failures 0.2]
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from statistics import mean

from benchmarks.transcripts import (
    PRICE,
    as_messages,
    print_heading,
    print_row,
    read_folder,
    steps_in,
    studied,
    tokenizer,
)
from compaction.prices import PEAK_HOURS_UTC, Price
from compaction.replay import Playback, Setup, Study

SHORT_STEPS = range(9, 13)
LONG_STEPS = 100
BATCH_RUNS = 10_000
UNCACHED = Price(PRICE.miss, PRICE.miss, PRICE.output)
# Of work that is spread evenly over the week, this share falls in peak hours.
PEAK_SHARE = Decimal(5 * len(PEAK_HOURS_UTC)) / (7 * 24)
COLUMNS = ("No optimisation", "Caching only", "Caching, trimming and folding", "Resuming too", "All levers")


@dataclass(frozen=True)
class Costs:
    """Of a run that does not fail; of one that fails at a step chosen evenly, up to then; and of one step."""

    whole: Decimal
    until_failure: Decimal
    step: Decimal

    def expected(self, failures: Decimal, resumes: bool) -> Decimal:
        """Any attempt may fail, so a run has failures / (1 - failures) failed ones."""
        return self.whole + failures / (1 - failures) * (self.step if resumes else self.until_failure)


def costs_of(study: Study, setup: Setup) -> Costs:
    playback = Playback(study, setup)
    _, *so_far = (playback.tally.cost_usd for _ in playback.requests())
    so_far.append(playback.tally.cost_usd)
    return Costs(so_far[-1], mean(so_far), so_far[-1] / len(so_far))


def row(runs: Sequence[Study], base: Setup, failures: Decimal, clock: Decimal) -> tuple[list[Decimal], int]:
    """The mean cost in each column, and in how many runs compaction paid. `clock` is what of the peak price is paid."""
    uncached = [costs_of(run, replace(base, price=UNCACHED)) for run in runs]
    cached = [costs_of(run, base) for run in runs]
    folded = [costs_of(run, replace(base, policy="structured", force_reads=True)) for run in runs]
    restarting = [mean(one.expected(failures, False) for one in costs) * clock for costs in (uncached, cached, folded)]
    resuming = [mean(one.expected(failures, True) for one in costs) for costs in (cached, folded)]
    paid = sum(new.whole < old.whole for old, new in zip(cached, folded, strict=True))
    return [*restarting, resuming[1] * clock, min(resuming) / 2], paid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--failures", type=Decimal, default=Decimal("0.2"), help="the share of attempts that fail")
    options = parser.parse_args()
    runs = [as_messages(transcript) for _, transcript in read_folder(options.folder)]
    counted_by, measure = tokenizer()
    short = [studied(run, measure) for run in runs if steps_in(run) in SHORT_STEPS]
    long = [studied(run, measure) for run in runs if steps_in(run) >= LONG_STEPS]
    if not (short and long and 0 <= options.failures < 1):
        sys.exit(f"It needs runs of 9 to 12 steps, runs of {LONG_STEPS} or more, and failures from 0 to below 1.")
    base, spread = Setup("full", options.budget, PRICE), PEAK_SHARE + (1 - PEAK_SHARE) / 2
    print(f"deepseek-flash's prices, tokens by {counted_by}.")
    print(f"The budget is {options.budget:,} tokens, and {options.failures:.0%} of attempts fail.\n")
    print_heading("Work", *COLUMNS, "Compaction paid in")
    for name, chosen, setup, clock, times, places in (
        ("A 10-round tool task", short, base, Decimal(1), 1, 4),
        ("A long coding run", long, base, Decimal(1), 1, 3),
        (f"{BATCH_RUNS:,} such tasks a day", short, replace(base, warm=True), spread, BATCH_RUNS, 0),
    ):
        costs, paid = row(chosen, setup, options.failures, clock)
        cells = (f"${cost * times:,.{places}f} ({cost / costs[0]:.2f})" for cost in costs)
        print_row(name, *cells, f"{paid} of {len(chosen)} runs")


if __name__ == "__main__":
    main()
