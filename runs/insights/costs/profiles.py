"""All that costs, signals and levers need of one run, in a few hundred bytes and with none of its text."""

from decimal import Decimal

from msgspec import Struct

from compaction.prices import Usage
from evidence.clearance import Reader, reading_as
from runs.clock import as_datetime
from runs.insights.costs.accounting import Accountant, Stored
from runs.insights.costs.carrying import Carrying, ToolUse
from runs.insights.costs.charges import ZERO, Charge, Kind
from runs.insights.costs.incidents import Incidents, Signs
from runs.insights.costs.misses import Cause
from runs.models import Run
from runs.money.prices import PriceList, price_list
from runs.record import events as e
from runs.record.reading import events_between

# A prompt need seldom be longer than this, once it is compacted.
LONG_TOKENS = 32_000
# Stages past this many count as the last.
MOST_STAGES = 12


class Missed(Struct, omit_defaults=True):
    count: int = 0
    tokens: int = 0
    usd: Decimal = ZERO
    # The reply of the largest, and its tokens.
    largest: tuple[int, int] = (0, 0)


class Profile(Struct, omit_defaults=True):
    """Of the run's own requests: not its subtasks', nor those that a fork inherits."""

    usage: Usage = Usage()
    amounts: dict[Kind, Decimal] = {}
    retries: int = 0
    misses: dict[Cause, Missed] = {}
    tools: dict[str, ToolUse] = {}
    # Each stage's largest request: its reply and its tokens.
    stages: dict[str, tuple[int, int]] = {}
    signs: Signs = {}
    # What off-peak prices would have saved, and what was paid for reasoning and for carrying more than `LONG_TOKENS`.
    peak_usd: Decimal = ZERO
    reasoning_usd: Decimal = ZERO
    long_usd: Decimal = ZERO
    # What later requests would have paid to carry the tokens that compactions took out.
    compacted_usd: Decimal = ZERO


def profile_of(run: Run) -> Profile:
    return examine(run)[0]


def examine(run: Run) -> tuple[Profile, list[Charge]]:
    """The same whoever asks: texts are only compared, and none is passed on."""
    with reading_as(Reader()):
        stored = Stored.of(run)
        accountant, incidents, profile = Accountant(run, stored), Incidents(stored), Profile()
        carrying, stages, removed = Carrying(accountant.prompt.messages), _Stages(), 0
        for event in events_between(run, run.inherited_seq, run.head_seq):
            accountant.follow(event)
            if isinstance(event.payload, e.ModelReplied):
                carrying.bill(charge := accountant.charges[-1])
                stages.measure(charge)
                profile.compacted_usd += charge.price.cost(Usage(removed, removed)) if charge.price else 0
            elif isinstance(event.payload, e.EpochStarted) and event.payload.is_compaction:
                removed += max(event.payload.tokens_replaced - event.payload.tokens_after, 0)
            for follower in (carrying, incidents, stages):
                follower.follow(event)
        charges = accountant.close()
    profile.tools, profile.signs, profile.stages = carrying.tools, incidents.signs, stages.largest
    for charge in charges:
        _add(profile, charge, price_list(run.workspace))
    return profile, charges


def _add(profile: Profile, charge: Charge, prices: PriceList) -> None:
    usage, price = charge.usage, charge.price
    profile.usage += usage
    profile.retries += charge.kind == e.ModelFaulted.KIND
    for kind, amount in charge.amounts.items():
        if amount:
            profile.amounts[kind] = profile.amounts.get(kind, ZERO) + amount
    if miss := charge.miss:
        missed = profile.misses.setdefault(miss.cause, Missed())
        missed.count, missed.tokens = missed.count + 1, missed.tokens + miss.tokens
        missed.usd += charge.amounts.get("cache_lost", ZERO)
        if miss.tokens > missed.largest[1]:
            missed.largest = (charge.seq, miss.tokens)
    if price:
        beyond = min(max(usage.input_tokens - LONG_TOKENS, 0), usage.cached_tokens)
        profile.long_usd += price.cost(Usage(beyond, beyond))
        profile.reasoning_usd += price.cost(Usage(output_tokens=usage.reasoning_tokens))
        # An import does not keep the times of its calls.
        at = as_datetime(charge.at_ms)
        if charge.book != "imported" and price == prices.peak(charge.model, at):
            profile.peak_usd += price.cost(usage) - (prices.off_peak(charge.model, at) or price).cost(usage)


class _Stages:
    """A stage is a named phase, or else the steps up to a milestone."""

    def __init__(self) -> None:
        self.largest: dict[str, tuple[int, int]] = {}
        self._phase, self._number = "", 1

    def follow(self, event: e.Event) -> None:
        if isinstance(event.payload, e.RunCreated | e.MilestoneReached):
            self._phase = event.payload.phase
            self._number += isinstance(event.payload, e.MilestoneReached)

    def measure(self, charge: Charge) -> None:
        name = self._phase or f"stage {min(self._number, MOST_STAGES)}"
        if charge.usage.input_tokens > self.largest.get(name, (0, 0))[1]:
            self.largest[name] = (charge.seq, charge.usage.input_tokens)
