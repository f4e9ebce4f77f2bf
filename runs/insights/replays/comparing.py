"""Replaying runs under several policies, budgets and prices, with no model call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product

from django.db import DatabaseError
from django.db.models import Sum

from access.actors import Actor
from access.errors import BadInput, Refusal
from compaction.policies import POLICIES, load_policy
from compaction.policy import Options, OverBudget, Policy
from compaction.prices import Price
from compaction.replay import Playback, Setup, Study, Tally
from compaction.replay.tally import Absence
from evidence.clearance import require_clearance
from evidence.models import Evidence
from runs.agents.definition import BUDGET_RANGE
from runs.agents.wording import did_you_mean
from runs.clock import now
from runs.finding import find_run
from runs.insights.replays.scripts import script_of
from runs.models import SUBTASK, Run, StoredEvent
from runs.money.prices import price_list
from runs.record import events as e
from runs.record.reading import decoded, stored

# For a run whose own model has no price.
USUAL_MODEL = "deepseek-flash"
MOST_VARIANTS = 60
# What a page or the API replays while someone waits: steps times variants, and bytes of results and replies.
MOST_STEPS_AT_ONCE = 20_000
MOST_BYTES_AT_ONCE = 50_000_000
MOST_ABSENCES = 200
CAVEAT = (
    "A replay holds the agent's actions fixed. It measures whether words are in the prompt, not how a model would"
    " behave with it. Where a policy asks for a summary that the record lacks, 500 tokens stand in for it, two fifths"
    " of them the identifiers that came up most. Costs follow a model of DeepSeek's cache, and leave out retries."
)


@dataclass(frozen=True)
class Variant:
    policy: str
    # None for each run's own budget, and for the prices that it was billed at.
    budget: int | None = None
    model: str | None = None
    off_peak: bool = False

    @property
    def label(self) -> str:
        price = self.model and self.model + " off-peak" * self.off_peak
        return " · ".join(filter(None, [self.policy, f"{self.budget:,}" if self.budget else None, price]))


@dataclass
class Outcome:
    variant: Variant
    tally: Tally = field(default_factory=Tally)
    # What the reads that it forces would add.
    read_cost_usd: Decimal = Decimal(0)
    # Those that no read brings back come first.
    absences: list[tuple[Run, Absence]] = field(default_factory=list)
    # Why it could replay none of the runs, if so.
    problem: str = ""

    @property
    def total_usd(self) -> Decimal:
        return self.tally.cost_usd + self.read_cost_usd

    def add(self, run: Run, tally: Tally, read_cost_usd: Decimal) -> None:
        self.tally, self.read_cost_usd = self.tally + tally, self.read_cost_usd + read_cost_usd
        self.absences += [(run, absence) for absence in tally.absences]
        self.absences = sorted(self.absences, key=lambda pair: pair[1].where != "lost")[:MOST_ABSENCES]


@dataclass(frozen=True)
class Comparison:
    outcomes: list[Outcome]
    runs: list[Run]
    # A run that one variant cannot finish counts for none, so that all are compared on the same work.
    left_out: list[tuple[Run, str]]
    # The models that have no price, and were priced as `USUAL_MODEL`.
    unpriced: list[str]

    @property
    def recorded_usd(self) -> Decimal | None:
        """What the runs really cost, retries included."""
        keys = {run.pk for run in self.runs}
        costs = [run.cost_usd for run in self.runs if run.relation != SUBTASK or run.origin_id not in keys]
        whole = not any(run.relation == SUBTASK for run, _ in self.left_out)
        return sum(filter(None, costs), Decimal(0)) if whole and None not in costs else None


def variants(
    policies: Sequence[str], budgets: Sequence[int], models: Sequence[str], off_peak: bool, *, any_code: bool = False
) -> list[Variant]:
    """Every combination. `full` ignores a budget. Only with `any_code` may a policy be an import path."""
    if off_peak and not models:
        raise BadInput("Name the model whose off-peak price is wanted.")
    if wrong := [budget for budget in budgets if budget not in BUDGET_RANGE]:
        raise BadInput(f"A budget is from {BUDGET_RANGE[0]:,} to {BUDGET_RANGE[-1]:,} tokens, and {wrong[0]:,} is not.")
    if max(len(policies), 1) * max(len(budgets), 1) * max(len(models), 1) > MOST_VARIANTS:
        raise BadInput(f"That makes more than {MOST_VARIANTS} combinations of policy, budget and price.")
    for name in policies:
        if name not in POLICIES and not any_code:
            raise BadInput(f"The policies here are {', '.join(POLICIES)}; `agentops compare` also takes your own.")
        try:
            load_policy(name)
        except ValueError as error:
            raise BadInput(f"A policy cannot be used: {error}.") from None
    combined = product(policies or POLICIES, [*budgets] or [0], [*models] or [""])
    found = (Variant(p, None if POLICIES.get(p) is Policy else b or None, m or None, off_peak) for p, b, m in combined)
    return list(dict.fromkeys(found))


def chosen_runs(actor: Actor, run_ids: Iterable[str]) -> list[Run]:
    """Each once, with its subtasks."""
    found: dict[int, Run] = {}
    waiting = [find_run(actor, run_id) for run_id in dict.fromkeys(run_ids)]
    while waiting:
        found |= {run.pk: run for run in waiting}
        below = Run.objects.filter(origin__in=[run.pk for run in waiting], relation=SUBTASK).select_related("workspace")
        waiting = [run for run in below.order_by("pk") if run.pk not in found]
    for run in found.values():
        require_clearance(actor, run.label, f"Run {run.uid}")
    if not (runs := [run for run in found.values() if run.steps]):
        raise BadInput("No step has been taken in those runs, so there is nothing to replay.")
    return runs


def require_quick(runs: Sequence[Run], times: int) -> None:
    advice = "Choose fewer, or use `agentops compare`, which has no such limit."
    if (steps := sum(run.steps for run in runs)) * times > MOST_STEPS_AT_ONCE:
        raise BadInput(f"{steps:,} steps, {times} times over, are more than {MOST_STEPS_AT_ONCE:,}. {advice}")
    keys = {key for run in runs for key in (run.pk, *(ancestor[0] for ancestor in run.ancestry))}
    events = StoredEvent.objects.filter(run__in=keys, kind__in=(e.ToolResult.KIND, e.ModelReplied.KIND))
    size = Evidence.objects.filter(ref__in=events.values("evidence_ref")).aggregate(size=Sum("size"))["size"] or 0
    if size > MOST_BYTES_AT_ONCE:
        raise BadInput(f"Those runs hold {size / 1e6:,.0f} MB, and {MOST_BYTES_AT_ONCE // 10**6} is the most. {advice}")


def setup_for(run: Run, variant: Variant, options: Options | None) -> Setup:
    price = _price(run, variant.model, variant.off_peak) if variant.model else _own_price(run)
    price = price or _price(run, USUAL_MODEL, False)
    return Setup(variant.policy, variant.budget, price, options, recorded_prices=variant.model is None)


def _own_price(run: Run) -> Price | None:
    return price_list(run.workspace).peak(run.model.rpartition("/")[2], now())


def _price(run: Run, model: str, off_peak: bool) -> Price:
    prices = price_list(run.workspace)
    if (price := (prices.off_peak if off_peak else prices.peak)(model, now())) is None:
        hint = did_you_mean(model, prices.models()) or " `agentops prices` lists and adds them."
        raise BadInput(f"The model {model!r:.80} has no price.{hint}")
    return price


@contextmanager
def blaming(variant: Variant) -> Iterator[None]:
    """A policy may be anyone's code, so its faults are named as its own."""
    try:
        yield
    except (OverBudget, Refusal, DatabaseError):
        raise
    except Exception as error:
        if variant.policy in POLICIES:
            raise
        raise BadInput(f"The {variant.policy} policy raised {error!r}.") from error


def compare(
    runs: Sequence[Run],
    wanted: Sequence[Variant],
    effects: Sequence[str] = (),
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """`runs` are from `chosen_runs`."""
    for variant in wanted:
        setup_for(runs[0], variant, None)
    _require_known(runs, effects)
    erased = _erased(runs)
    left_out = [(run, "Some of its text has been erased.") for run in erased]
    runs, played = [run for run in runs if run not in erased], []
    if not runs:
        raise BadInput("Nothing could be replayed, as some of each run's text has been erased.")
    for number, run in enumerate(runs, 1):
        script, options = script_of(run, effects)
        study = Study(script)
        played.append([_play(study, variant, setup_for(run, variant, options)) for variant in wanted])
        on_progress(number, len(runs))
    outcomes = [Outcome(variant) for variant in wanted]
    for outcome, results in zip(outcomes, zip(*played, strict=True), strict=True):
        outcome.problem = str(results[0]) if all(isinstance(result, str) for result in results) else ""
    kept = []
    for run, row in zip(runs, played, strict=True):
        able = [(outcome, result) for outcome, result in zip(outcomes, row, strict=True) if not outcome.problem]
        if why := next(
            (f"Under {one.variant.label}: {result}" for one, result in able if isinstance(result, str)), None
        ):
            left_out.append((run, why))
            continue
        kept.append(run)
        for outcome, result in able:
            assert not isinstance(result, str)
            outcome.add(run, *result)
    if not kept or all(outcome.problem for outcome in outcomes):
        raise BadInput(f"Nothing could be replayed. {left_out[-1][1] if left_out else outcomes[0].problem}")
    at_own_prices = any(variant.model is None for variant in wanted)
    unpriced = {run.model or "an unnamed model" for run in kept if at_own_prices and not _own_price(run)}
    return Comparison(outcomes, kept, left_out, sorted(unpriced))


def _require_known(runs: Sequence[Run], effects: Sequence[str]) -> None:
    """A misspelt tool would pass for one whose effects were all kept."""
    results = (decoded(stored(run, e.ToolResult)) for run in runs if effects and run.status == "imported")
    tools = {event.payload.tool for events in results for event in events if isinstance(event.payload, e.ToolResult)}
    if unknown := [name for name in effects if name not in tools]:
        raise BadInput(
            f"The imported runs among these have no tool {unknown[0]!r:.80}.{did_you_mean(unknown[0], tools)}"
        )


def _erased(runs: Sequence[Run]) -> list[Run]:
    """A probe would find the mark of an erasure wherever it looked. A masked text is still read."""

    def has_lost_text(run: Run) -> bool:
        read = stored(run, e.ModelReplied, e.ToolResult, e.MessageAdded, e.RunCreated, e.InstructionsGiven)
        return Evidence.objects.filter(ref__in=read.values("evidence_ref"), blob=None).exists()

    return [run for run in runs if run.workspace.erased_ms and has_lost_text(run)]


def _play(study: Study, variant: Variant, setup: Setup) -> tuple[Tally, Decimal] | str:
    """The tally and the price of its reads, or why the policy cannot go on."""
    try:
        with blaming(variant):
            tally = Playback(study, setup).play()
            reading = Playback(study, replace(setup, force_reads=True)).play() if tally.found("value")[1] else tally
    except OverBudget as error:
        return str(error)
    tally.absences = sorted(tally.absences, key=lambda absence: absence.where != "lost")[:MOST_ABSENCES]
    # A read can bring a compaction forward to a cheaper moment, which is no saving to count on.
    return tally, max(reading.cost_usd - tally.cost_usd, Decimal(0))
