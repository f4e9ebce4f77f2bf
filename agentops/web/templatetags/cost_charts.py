"""Bars for costs and signals. Widths are attributes of SVG, as the pages allow no inline style."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from django import template

from agentops.web.templatetags.display import compact, size
from runs.insights.costs.charges import BOOKS, KINDS, ZERO, Book, Kind
from runs.insights.costs.misses import CAUSES, Cause
from runs.insights.costs.reports import Spent
from runs.insights.costs.signals import Bar, Number, Unit, in_words

register = template.Library()


@register.filter
def cause_name(cause: Cause) -> str:
    return CAUSES[cause]


@register.filter
def book_name(book: Book) -> str:
    return BOOKS[book]


@register.filter("in_words")
def as_words(value: Number, unit: Unit) -> str:
    if unit in ("bytes", "tokens"):
        return size(int(value)) if unit == "bytes" else compact(int(value))
    return in_words(value, unit)


@register.filter
def aligned(amount: Decimal, dearest: Decimal) -> str:
    """All amounts of a table have the same places: enough for three digits of the dearest."""
    places = max(2, 2 - dearest.adjusted()) if dearest else 4
    return f"${amount:,.{places}f}" if round(amount, places) or not amount else f"<${Decimal(1).scaleb(-places):f}"


@register.filter
def width(value: Number, whole: Number) -> str:
    return f"{100 * value / whole:.2f}%" if whole else "0"


@register.filter
def longest(bars: Iterable[Bar]) -> Number:
    return max((max(bar.value, bar.p95 or 0) for bar in bars), default=0)


@register.filter
def dearest(rows: Iterable[Spent]) -> Decimal:
    return max((row.cost_usd or ZERO for row in rows), default=ZERO)


@register.filter
def kinds_in(rows: Sequence[Spent]) -> dict[Kind, str]:
    return {kind: name for kind, name in KINDS.items() if any(row.parts_usd[kind] for row in rows)}


@register.filter
def parts_of(row: Spent, kinds: Iterable[Kind]) -> list[Decimal]:
    return [row.parts_usd[kind] for kind in kinds]


@register.inclusion_tag("lab/stack.html")
def stack(row: Spent, whole: Decimal | None = None, legend: bool = False) -> dict[str, Any]:
    whole, start, blocks = whole or row.cost_usd or ZERO, ZERO, []
    for kind, amount in row.parts_usd.items():
        if amount:
            share = f"{100 * amount / (row.cost_usd or amount):.0f}%"
            blocks.append((kind, KINDS[kind], amount, share, width(start, whole), width(amount, whole)))
            start += amount
    return {"blocks": blocks, "legend": legend}
