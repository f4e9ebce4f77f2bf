"""A check's figures as rows, for the page and the terminal."""

from collections.abc import Callable
from decimal import Decimal

from runs.describing import counted
from runs.watching.comparing import Comparison, Figures

METHOD = (
    "Both sides are priced at the peak prices of the day of the check."
    " Percentiles are by nearest rank; the p95 of the cache hit rate is the rate that 95% of runs reach."
)
_SPREADS = {
    "cost_usd": ("Cost a task", "${:.6f}"),
    "tokens": ("Tokens", "{:,}"),
    "steps": ("Steps", "{:,}"),
    "cache_hit_rate": ("Cache hit rate", "{:.1%}"),
}


def figure_rows(comparison: Comparison) -> list[list[str]]:
    """The headings first."""
    before = comparison.accepted

    def row(title: str, form: str, of: Callable[[Figures], Decimal]) -> list[str]:
        new = of(comparison.now)
        if before is None:
            return [title, form.format(new)]
        old = of(before)
        change = f"{(new - old) * 100:+.1f} points" if "%" in form else f"{new / old - 1:+,.0%}" if old else ""
        return [title, form.format(new), form.format(old), change if new != old else "none"]

    def percentile(name: str, rank: str) -> Callable[[Figures], Decimal]:
        return lambda figures: Decimal(getattr(getattr(figures, name), rank))

    return [
        ["Measure", "This check", *([f"Accepted (check {comparison.against})", "Change"] if before else [])],
        *(
            row(f"{title}, {rank}", form, percentile(name, rank))
            for name, (title, form) in _SPREADS.items()
            for rank in ("p50", "p95")
        ),
        row(f"Pass rate, of {counted(comparison.now.runs, 'run')}", "{:.1%}", lambda figures: figures.pass_rate),
    ]
