"""Replays a folder of transcripts under each context policy, and prints cost and retention beside full history.

python -m benchmarks.context FOLDER [--budget N] [--policy P]...
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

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
from compaction.conversation import Json
from compaction.policy import OverBudget
from compaction.replay import Playback, Setup, Study, Tally

POLICIES = ("full", "truncate", "mask", "summarize", "structured")
LONG_RUN_STEPS = 1000
COLUMNS = (
    "Policy",
    "Cost",
    "Input tokens",
    "Cache hits",
    "Peak tokens",
    "Compactions",
    "In the prompt",
    "One read away",
    "Lost",
)


def end_to_end(runs: Sequence[list[Json]]) -> Iterator[list[Json]]:
    """The runs' steps as runs of 1,000, each under the first run's instructions and goal; the rest is dropped."""
    opening = runs[0][: [message["role"] for message in runs[0]].index("assistant")]
    long_run, steps = list(opening), 0
    for message in (message for run in runs for message in run if message["role"] in ("assistant", "tool")):
        if message["role"] == "assistant":
            if steps == LONG_RUN_STEPS:
                yield long_run
                long_run, steps = list(opening), 0
            steps += 1
        long_run.append(message)


def row(name: str, tally: Tally, full: Tally) -> list[str]:
    usage, used = tally.usage, max(sum(tally.found("value")), 1)
    return [
        name,
        f"{PRICE.cost(usage) / PRICE.cost(full.usage):.3f}",
        f"{usage.input_tokens / full.usage.input_tokens:.2f}",
        f"{usage.cached_tokens / usage.input_tokens:.1%}",
        f"{tally.peak_tokens:,}",
        f"{tally.compactions:,}",
        *(f"{count / used:.1%}" for count in tally.found("value")),
    ]


def print_table(title: str, runs: Sequence[Study], base: Setup, policies: Sequence[str]) -> None:
    def total(setup: Setup) -> Tally:
        return sum((Playback(run, setup).play() for run in runs), Tally())

    full = total(base)
    used = sum(full.found("value"))
    print(f"\n{title}: {full.steps:,} steps, {used:,} uses of an identifier, ${PRICE.cost(full.usage):.2f} in full\n")
    print_heading(*COLUMNS)
    variants = {f"`{policy}`": replace(base, policy=policy) for policy in policies}
    if "structured" in policies:
        variants["`structured`, paying for its reads"] = replace(base, policy="structured", force_reads=True)
        variants["`structured`, with blank summaries"] = replace(base, policy="structured", blank_summaries=True)
    for name, setup in variants.items():
        try:
            print_row(*row(name, full if setup == base else total(setup), full))
        except OverBudget as error:
            print_row(name, error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--policy", action="append", help="a name or an import path; all five by default")
    options = parser.parse_args()
    runs = [run for _, transcript in read_folder(options.folder) if steps_in(run := as_messages(transcript))]
    if not runs:
        sys.exit(f"{options.folder} holds no transcript that can be read.")
    counted_by, measure = tokenizer()
    base = Setup("full", options.budget, PRICE)
    print(f"A budget of {options.budget:,} tokens, deepseek-flash's peak prices, tokens by {counted_by}.")
    print("No model is called: the agent's actions are held fixed, and summaries are stand-ins.")
    print_table(f"{len(runs)} runs", [studied(run, measure) for run in runs], base, options.policy or POLICIES)
    if long_runs := [studied(run, measure) for run in end_to_end(runs)]:
        print_table(
            f"Their steps end to end, as {len(long_runs)} long runs", long_runs, base, options.policy or POLICIES
        )


if __name__ == "__main__":
    main()
