"""An evaluation's report, worked out from its stored trials."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal, cast
from urllib.parse import urlencode

from access.actors import Actor
from evidence.clearance import clearance_of, require_clearance
from runs.describing import counted
from runs.evaluating import intervals
from runs.evaluating.finding import find_evaluation
from runs.evaluating.intervals import Estimate
from runs.evaluating.models import FAILED, FINISHED, LIMIT, PASSED, STALLED, VOID, Evaluation, Trial
from runs.evaluating.tasksets import MEASURES, REFERENCE
from runs.models import Run
from runs.money.amounts import as_usd
from runs.situation import describe_cause

METHOD = (
    "Intervals are 95%: Wilson's for rates, Newcombe's for their differences, and Student's t for means and their"
    " paired differences. They take runs as independent, and speak of these tasks only."
    " Percentiles are by nearest rank."
)
Verdict = Literal["passed", "failed", "incomplete"]


@dataclass(frozen=True)
class Rate:
    passed: int
    runs: int
    share: Estimate
    # From the reference on the same tasks and repeats; None for the reference itself, or if none ran.
    difference: Estimate | None


@dataclass(frozen=True)
class Amount:
    total: Decimal
    p50: Decimal
    p95: Decimal
    mean: Estimate
    difference: Estimate | None


@dataclass(frozen=True)
class Criterion:
    name: str
    required: Decimal
    # None if no run has measured it.
    value: Decimal | None
    met: bool


@dataclass(frozen=True)
class PolicyReport:
    policy: str
    # None for the reference.
    budget_tokens: int | None
    runs: int
    # `pass_rate`, and each measure that some check has.
    rates: dict[str, Rate]
    repeated_work: Amount
    cost_usd: Amount
    tokens: Amount
    peak_tokens: int
    compactions: int
    criteria: list[Criterion]
    # Whether the verdict rests on it.
    judged: bool


@dataclass(frozen=True)
class Failure:
    task: str
    policy: str
    budget_tokens: int | None
    repeat: int
    run: str
    measures: str
    check: str
    what: str
    step: int
    fact: str
    # The path of "why did it forget?", for a fact.
    why: str | None


@dataclass(frozen=True)
class Omission:
    task: str
    policy: str
    runs: int
    reason: str


@dataclass(frozen=True)
class Tuning:
    policy: str
    # The tightest at which every run passed, and the one at which a check failed.
    budget_tokens: int | None
    failed_at: int | None
    advice: str
    agent_toml: str


@dataclass(frozen=True)
class Summary:
    id: str
    name: str
    agent: str
    agent_version: int
    endpoint: str
    stand_in: bool
    effects: str
    status: str
    limit_usd: Decimal
    spent_usd: Decimal
    # Set aside for a request in flight, or for one whose bill was lost in a crash.
    reserved_usd: Decimal
    created_at: datetime


@dataclass(frozen=True)
class Listed(Summary):
    # None for a reader who may not see its report.
    verdict: Verdict | None

    @property
    def outcome(self) -> str:
        return self.verdict if self.verdict and self.status == FINISHED else self.status


@dataclass(frozen=True)
class Report(Summary):
    verdict: Verdict
    # Why it is not finished, if it is not.
    why: str
    stopped_run: str | None
    policies: list[PolicyReport]
    failures: list[Failure]
    left_out: list[Omission]
    tuning: Tuning | None
    method: str = METHOD


def summary_of(evaluation: Evaluation) -> Summary:
    it, version = evaluation, evaluation.version
    named = (it.uid, it.name, version.agent.name, version.number, it.endpoint, it.stand_in)
    return Summary(
        *named, it.effects, it.status, as_usd(it.limit), as_usd(it.spent), as_usd(it.reserved), it.created_at
    )


def listed(actor: Actor, evaluations: Sequence[Evaluation]) -> list[Listed]:
    above = Trial.objects.filter(evaluation__in=evaluations, run__label__gt=clearance_of(actor))
    withheld = set(above.values_list("evaluation", flat=True).distinct())
    return [
        Listed(**vars(summary_of(it)), verdict=None if it.pk in withheld else cast(Verdict, it.verdict))
        for it in evaluations
    ]


def read_report(actor: Actor, evaluation_id: str) -> Report:
    evaluation = find_evaluation(actor, evaluation_id)
    # Whether a check passed says something of what its run has read.
    labels = evaluation.trials.exclude(run=None).values_list("run__label", flat=True).distinct()
    require_clearance(actor, max(labels, default=0), f"A run of evaluation {evaluation.uid}")
    return report_of(evaluation)


def report_of(evaluation: Evaluation) -> Report:
    trials = list(evaluation.trials.select_related("run").order_by("pk"))
    done = [trial for trial in trials if trial.outcome in (PASSED, FAILED)]
    # A task's repeat counts only once every policy has had it, so that all are measured on the same work.
    uneven = {
        _cell(trial)
        for trial in trials
        if trial.outcome not in (PASSED, FAILED) and _budget(trial) in (None, evaluation.budget_tokens)
    }
    arms: dict[tuple[str, int | None], list[Trial]] = defaultdict(list)
    for trial in done:
        if _cell(trial) not in uneven:
            arms[trial.policy, _budget(trial)].append(trial)
    reference = {_cell(trial): trial for trial in arms.get((REFERENCE, None), ())}
    tuning = _tuning(evaluation, trials) if evaluation.tuning else None
    deciding = (tuning and tuning.budget_tokens) or evaluation.budget_tokens
    policies = [
        _policy(evaluation, own, [reference[_cell(trial)] for trial in own if reference], deciding)
        for own in arms.values()
    ]
    left_out = _left_out(trials, uneven)
    met = all(criterion.met for policy in policies if policy.judged for criterion in policy.criteria)
    verdict: Verdict = "passed" if met and (not tuning or tuning.budget_tokens) else "failed"
    stalled = next((trial.run for trial in trials if not trial.outcome), None) if evaluation.status == STALLED else None
    return Report(
        **vars(summary_of(evaluation)),
        verdict="incomplete" if left_out or evaluation.status != FINISHED else verdict,
        why=_why(evaluation, trials),
        stopped_run=stalled.uid if stalled else None,
        policies=policies,
        failures=[failure for trial in done for failure in _failures(trial)],
        left_out=left_out,
        tuning=tuning,
    )


def _cell(trial: Trial) -> tuple[int, int]:
    return trial.task, trial.repeat


def _budget(trial: Trial) -> int | None:
    return None if trial.policy == REFERENCE else trial.budget_tokens


def _run(trial: Trial) -> Run:
    assert trial.run is not None
    return trial.run


def _cost(trial: Trial) -> Decimal:
    return _run(trial).cost_usd or Decimal(0)


def _outcomes(trials: list[Trial], name: str) -> list[bool]:
    if name == "pass_rate":
        return [trial.outcome == PASSED for trial in trials]
    return [trial.measures[name] for trial in trials if name in trial.measures]


def _policy(evaluation: Evaluation, own: list[Trial], reference: list[Trial], deciding: int) -> PolicyReport:
    policy, budget = own[0].policy, _budget(own[0])
    is_compared = bool(budget and reference)

    def amount(of: Callable[[Trial], Decimal | int]) -> Amount:
        ordered = sorted(Decimal(of(trial)) for trial in own)
        paired = [float(of(ours) - of(theirs)) for ours, theirs in zip(own, reference, strict=False)]
        p50, p95 = (intervals.percentile(ordered, percent) for percent in (50, 95))
        mean = intervals.mean(list(map(float, ordered)), lowest=0)
        return Amount(sum(ordered, Decimal(0)), p50, p95, mean, intervals.mean(paired) if is_compared else None)

    rates = {}
    for name in ("pass_rate", *MEASURES):
        if ours := _outcomes(own, name):
            difference = intervals.rate_difference(ours, _outcomes(reference, name)) if is_compared else None
            rates[name] = Rate(sum(ours), len(ours), intervals.rate(ours), difference)
    repeated, cost = amount(lambda trial: trial.repeated_work), amount(_cost)
    reference_cost = sum(map(_cost, reference))
    values: dict[str, Decimal | None] = {
        **{name: Decimal(rate.passed) / rate.runs for name, rate in rates.items()},
        "max_pass_rate_drop": Decimal(sum(_outcomes(reference, "pass_rate")) - rates["pass_rate"].passed) / len(own),
        "max_repeated_work": repeated.total / len(own),
        "max_cost_ratio": cost.total / reference_cost if reference_cost else None,
        "max_p95_cost_usd": cost.p95,
    }
    return PolicyReport(
        policy,
        budget,
        len(own),
        rates,
        repeated,
        cost,
        amount(lambda trial: _run(trial).input_tokens + _run(trial).output_tokens),
        max(trial.peak_tokens for trial in own),
        sum(_run(trial).compactions for trial in own),
        # PostgreSQL keeps a JSON object's keys in an order of its own.
        [_criterion(name, Decimal(text), values.get(name)) for name, text in sorted(evaluation.acceptance.items())],
        policy in evaluation.judged and budget in (None, deciding),
    )


def _criterion(name: str, required: Decimal, value: Decimal | None) -> Criterion:
    met = value is not None and (value <= required if name.startswith("max_") else value >= required)
    return Criterion(name, required, None if value is None else round(value, 6), met)


def _failures(trial: Trial) -> Iterator[Failure]:
    uid = _run(trial).uid
    for miss in trial.failures:
        why = f"/runs/{uid}/why/?{urlencode({'fact': miss['fact'], 'step': miss['step']})}" if miss["fact"] else None
        yield Failure(trial.task_name, trial.policy, _budget(trial), trial.repeat, uid, **miss, why=why)


def _left_out(trials: list[Trial], uneven: set[tuple[int, int]]) -> list[Omission]:
    def reason(trial: Trial) -> str:
        if trial.outcome == VOID:
            return f"cancelled ({describe_cause(_run(trial).cause)})"
        if not trial.outcome:
            return "not finished" if trial.run else "not run"
        return "run, and not counted without the other policies" if _cell(trial) in uneven else ""

    counts = Counter((trial.task_name, trial.policy, reason(trial)) for trial in trials)
    return [Omission(task, policy, runs, why) for (task, policy, why), runs in counts.items() if why]


def _why(evaluation: Evaluation, trials: list[Trial]) -> str:
    left = f"{sum(not trial.outcome for trial in trials):,} of {counted(len(trials), 'run')}"
    go_on = f"`agentops eval --continue {evaluation.uid}` goes on from the record"
    if evaluation.status == LIMIT:
        return f"The next request could have gone over the spending limit, so {left} did not finish."
    if evaluation.status == STALLED:
        return f"It stalled with {left} to go: {describe_cause(evaluation.cause)}. No check failed by that. {go_on}."
    return "" if evaluation.status == FINISHED else f"It has {left} to go. If its process has ended, {go_on}."


def _tuning(evaluation: Evaluation, trials: list[Trial]) -> Tuning:
    policy, outcomes = evaluation.judged[0], defaultdict(set)
    for trial in trials:
        outcomes[_budget(trial)].add(trial.outcome)
    best = min((budget for budget, seen in outcomes.items() if budget and seen == {PASSED}), default=None)
    failed = next((budget for budget, seen in outcomes.items() if budget and FAILED in seen), None)
    advice = f"Every check passed at {best:,} tokens" if best else "No budget has passed every check"
    if failed and best:
        advice += f", and one failed at {failed:,}."
    elif failed:
        also = "So did one with nothing compacted, so look at the checks first" if FAILED in outcomes[None] else ""
        advice += f": one failed at {failed:,} tokens, where tuning began. {also or 'Start from a larger budget'}."
    else:
        advice += ", the last notch." if evaluation.status == FINISHED else ". The search did not reach its end."
    lines = f'[context]\npolicy = "{policy}"\nbudget_tokens = {best}\n' if best else ""
    return Tuning(policy, best, failed, advice, lines)
