"""An evaluation's figures in words, for its page and its command."""

from collections.abc import Callable
from dataclasses import dataclass

from runs.describing import counted
from runs.evaluating.intervals import Estimate
from runs.evaluating.reporting import Amount, Criterion, PolicyReport

STAND_IN_CAVEAT = (
    "The model was the stand-in, a script. This shows what each policy keeps in the prompt, not how a real model"
    " behaves. Its repeats hardly differ, so the intervals say little, and nothing was charged."
)
HEADINGS = ("Measure", "Value", "95% interval", "Difference from full")
_RATES = {
    "pass_rate": "Passed every check",
    "rules": "Continuity: broke no rule",
    "decisions": "Continuity: contradicted no decision",
    "resumption": "Resumption",
    "traceability": "Traceability",
    "retention": "Retention",
    "completion": "Completion",
}
Words = Callable[[float], str]


@dataclass(frozen=True)
class Shown:
    report: PolicyReport
    title: str
    # In the order of HEADINGS; the first is the pass rate.
    rows: list[tuple[str, str, str, str]]
    criteria: list[tuple[str, bool]]
    accepted: bool


def shown(policy: PolicyReport) -> Shown:
    rows = [
        (
            label,
            f"{rate.share.value:.0%} ({rate.passed} of {rate.runs})",
            _interval(rate.share, "{:.0%}".format),
            _difference(rate.difference, lambda share: f"{share * 100:.0f}", " points"),
        )
        for name, label in _RATES.items()
        if (rate := policy.rates.get(name))
    ]
    rows.insert(1, _mean("Continuity: repeated calls a run", policy.repeated_work, "{:.2f}".format))
    kinds = (("Cost", policy.cost_usd, "${:,.5f}".format), ("Tokens", policy.tokens, "{:,.0f}".format))
    for label, amount, words in kinds:
        rows.append(_mean(f"{label} a run, mean", amount, words))
        rows.append((f"{label} a run, p50 and p95", f"{words(amount.p50)} and {words(amount.p95)}", "", ""))
    rows.append(("Largest request", counted(policy.peak_tokens, "token"), "", ""))
    rows.append(("Compactions, in all", f"{policy.compactions:,}", "", ""))
    criteria = [(_criterion(criterion), criterion.met) for criterion in policy.criteria]
    return Shown(policy, arm(policy.policy, policy.budget_tokens), rows, criteria, all(met for _, met in criteria))


def arm(policy: str, budget: int | None) -> str:
    return f"{policy} at {budget:,} tokens" if budget else f"{policy} (uncompressed)"


def _mean(label: str, amount: Amount, words: Words) -> tuple[str, str, str, str]:
    return label, words(amount.mean.value), _interval(amount.mean, words), _difference(amount.difference, words)


def _interval(estimate: Estimate, words: Words) -> str:
    return "" if estimate.low is None or estimate.high is None else f"{words(estimate.low)} to {words(estimate.high)}"


def _difference(estimate: Estimate | None, words: Words, unit: str = "") -> str:
    def signed(value: float) -> str:
        size = words(abs(value))
        return size if size == words(0) else "+-"[value < 0] + size

    if estimate is None:
        return ""
    interval = _interval(estimate, signed)
    return f"{signed(estimate.value)}{unit}" + f" ({interval})" * bool(interval)


def _criterion(criterion: Criterion) -> str:
    found = "was not measured" if criterion.value is None else f"is {criterion.value.normalize():f}"
    bound = "at most" if criterion.name.startswith("max_") else "at least"
    return f"{criterion.name} {found}, and must be {bound} {criterion.required.normalize():f}"
