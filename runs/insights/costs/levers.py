"""Which change would save most. Each estimate holds the agent's actions fixed and stands alone: they overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from runs.agents.definition import BUILTIN_TOOL_NAMES
from runs.insights.costs.accounting import agent_of
from runs.insights.costs.carrying import TRIMMED_TOKENS
from runs.insights.costs.charges import ZERO
from runs.insights.costs.misses import Cause
from runs.insights.costs.profiles import LONG_TOKENS, Profile
from runs.insights.costs.signals import Profiled, Reading
from runs.models import Run

MOST_LEVERS = 6
# Of all that the runs cost. Less is not worth anyone's time.
_LEAST_SHARE = Decimal("0.005")
# Levers that change what the model does are credited with this share of what they touch.
_HALF = Decimal("0.5")
_MISSES: dict[Cause, tuple[str, str]] = {
    "instructions": ("Keep the instructions the same", "Move what changes, such as a time, into a later message."),
    "tools": ("Keep the tools the same", "Send the same definitions, in the same order, with each request."),
    "settings": ("Keep the model and its thinking the same", "Each change of them starts the cache afresh."),
    "idle": ("Shorten the waits", "The cache was dropped while these runs waited."),
}


@dataclass(frozen=True)
class Lever:
    agent: str
    title: str
    how: str
    saving_usd: Decimal
    # Of the cost of all the runs, in percent.
    share: Decimal
    readings: list[Reading]

    @property
    def label(self) -> str:
        return f"{self.agent} · {self.title}"


def levers(runs: Sequence[Profiled]) -> list[Lever]:
    groups: dict[tuple[str, str, str], list[Reading]] = {}
    for run, profile in runs:
        for title, how, saving, seq in _savings(run, profile):
            if saving:
                groups.setdefault((agent_of(run), title, how), []).append(Reading(run, round(saving, 12), seq))
    whole = sum((amount for _, profile in runs for amount in profile.amounts.values()), ZERO)
    found = []
    for key, readings in groups.items():
        saving = Decimal(sum(reading.value for reading in readings))
        if whole and saving >= whole * _LEAST_SHARE:
            helped = sorted((reading for reading in readings if reading.value > 0), key=lambda one: -one.value)
            found.append(Lever(*key, saving, round(100 * saving / whole, 1), helped))
    return sorted(found, key=lambda lever: (-lever.saving_usd, lever.label))[:MOST_LEVERS]


def _savings(run: Run, profile: Profile) -> Iterator[tuple[str, str, Decimal, int | None]]:
    for tool, use in profile.tools.items():
        if tool not in BUILTIN_TOOL_NAMES and use.tokens:
            how = f"With each result cut to {TRIMMED_TOKENS:,} tokens. Reads of the rest are not counted."
            trimmed = use.usd * use.trimmable_tokens / use.tokens
            yield f"Trim the output of {tool or 'the unnamed tool'}", how, trimmed, use.largest[0]
    for tool, seen in profile.signs.get("repeated_read", {}).items():
        if (use := profile.tools[tool]).calls:
            how = "It gave the same result again. A note or a pin keeps what is needed."
            yield f"Stop repeating {tool or 'the unnamed tool'}", how, use.usd * seen.count / use.calls, seen.seq
    for cause, missed in profile.misses.items():
        if cause in _MISSES:
            yield *_MISSES[cause], missed.usd, None
    amounts = profile.amounts
    rewrites = profile.misses["compaction"].usd if "compaction" in profile.misses else ZERO
    # Negative where compaction paid, so that an agent's runs are judged together.
    unpaid = amounts.get("summaries", ZERO) + rewrites - profile.compacted_usd
    how = "Summaries and lost cache cost more than the shorter prompts saved. Replay with a larger budget."
    yield "Compact less often", how, unpaid, None
    how = f"Half of what carrying more than {LONG_TOKENS:,} tokens cost. Replay with a smaller budget."
    yield "Compact sooner", how, profile.long_usd * _HALF, None
    yield "Run off-peak", "Requests that were made in peak hours, at the off-peak price.", profile.peak_usd, None
    how = "With half as much reasoning. Evaluate first: it changes what the model does."
    yield "Lower the thinking effort", how, profile.reasoning_usd * _HALF, None
    yield (
        "Fix what causes retries",
        "Replies that were paid for and could not be used.",
        amounts.get("retries", ZERO),
        None,
    )
    yield "Redo less after recovery", "Steps that were rolled back or made again.", amounts.get("redone", ZERO), None
