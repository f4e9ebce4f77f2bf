"""Holds the cache model against the usage that DeepSeek reported in a folder of transcripts.

python -m benchmarks.cache_model FOLDER
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.transcripts import PRICE, as_messages, print_heading, print_row, read_folder
from compaction.cache import HIT_GRAIN, PrefixCache
from compaction.conversation import Json
from compaction.prices import Usage
from compaction.replay import PlainScript, Playback, Setup, Study
from runs.ingest.transcript import Compacted, Reply, Transcript

# These cached in smaller blocks than the models of today.
OLDER_MODELS = ("deepseek-chat", "deepseek-reasoner")
OLDER_GRAIN = 64


@dataclass(frozen=True)
class Trial:
    model: str
    # For each request after the first, whose hit depends on other runs.
    reported: list[Usage]
    predicted: list[Usage]
    # For the whole run: as reported, as a replay has it, and as one has it that must estimate sizes from the text.
    whole: Usage
    replayed: Usage
    estimated: Usage


def trial(transcript: Transcript) -> Trial | None:
    """None unless DeepSeek counted each request of a run that only grew."""
    model = (transcript.model or "").rpartition("/")[2]
    usages = [turn.usage for turn in transcript.turns if isinstance(turn, Reply)]
    reported = [usage for usage in usages if usage]
    compacted = any(isinstance(turn, Compacted) for turn in transcript.turns)
    if not model.startswith("deepseek") or compacted or len(reported) < max(len(usages), 2):
        return None
    grain = OLDER_GRAIN if model in OLDER_MODELS else HIT_GRAIN
    bare, counts = as_messages(transcript), iter(reported)
    counted = [one | _usage_key(next(counts)) if one["role"] == "assistant" else one for one in bare]
    setup = Setup("full", None, PRICE, grain=grain)
    replays = (Playback(Study(PlainScript(messages)), setup).play().usage for messages in (counted, bare))
    return Trial(model, reported[1:], [*_predicted(reported, grain)][1:], sum(reported, Usage()), *replays)


def _usage_key(usage: Usage) -> Json:
    return {"usage": {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}}


def _predicted(reported: Sequence[Usage], grain: int) -> Iterator[Usage]:
    """The model is given the true size of each request and reply, and says how much of each request was cached."""
    cache, last = PrefixCache(grain), Usage()
    for step, usage in enumerate(reported):
        reply = min(last.output_tokens, usage.input_tokens - last.input_tokens)
        added = [(("reply", step - 1), reply), (("rest", step), usage.input_tokens - last.input_tokens - reply)]
        yield Usage(usage.input_tokens, cache.serve(added, ("reply", step), extends=step > 0), usage.output_tokens)
        last = usage


def row(model: str, trials: Sequence[Trial]) -> list[object]:
    pairs = [pair for one in trials for pair in zip(one.reported, one.predicted, strict=True)]
    real, predicted = (sum(side, Usage()) for side in zip(*pairs, strict=True))
    whole, *replays = (
        sum((getattr(one, name) for one in trials), Usage()) for name in ("whole", "replayed", "estimated")
    )
    return [
        *(f"`{model}`", len(trials), len(pairs)),
        f"{sum(one.cached_tokens == other.cached_tokens for one, other in pairs) / len(pairs):.0%}",
        *(f"{usage.cached_tokens / usage.input_tokens:.1%}" for usage in (real, predicted)),
        f"{PRICE.cost(predicted) / PRICE.cost(real) - 1:+.1%}",
        *(f"{PRICE.cost(usage) / PRICE.cost(whole) - 1:+.1%}" for usage in replays),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    trials = [found for _, transcript in read_folder(parser.parse_args().folder) if (found := trial(transcript))]
    if not trials:
        sys.exit("No transcript there has DeepSeek's usage for each of its requests.")
    print("Costs are at deepseek-flash's peak prices. An error above 0 means that the model is too dear.\n")
    print_heading(
        *("Model", "Runs", "Requests", "Hits exactly right", "Cached, reported", "Cached, predicted", "Error in cost"),
        *("Of a whole replay", "Of one without usage"),
    )
    for model in sorted({one.model for one in trials}):
        print_row(*row(model, [one for one in trials if one.model == model]))


if __name__ == "__main__":
    main()
