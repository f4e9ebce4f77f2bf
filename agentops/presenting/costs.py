"""Costs, signals and levers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TypedDict

from agentops.presenting.runs import Tokens
from runs.insights.costs.charges import Book, Kind
from runs.insights.costs.levers import levers
from runs.insights.costs.misses import Cause, Difference
from runs.insights.costs.reports import Line
from runs.insights.costs.signals import SIGNALS, Profiled, Reading, Unit

MOST_READINGS = 10


class MissJson(TypedDict):
    cause: Cause
    tokens: int
    idle_ms: int
    first_difference: Difference | None


class ChargeJson(TypedDict):
    event: int
    step: int
    kind: str
    model: str | None
    usage: Tokens
    usage_estimated: bool
    cost_usd: Decimal | None
    parts_usd: dict[Kind, Decimal]
    cache_miss: MissJson | None
    stored_bytes: int


class ReadingJson(TypedDict):
    run: str
    event: int | None
    value: Decimal


class BarJson(TypedDict):
    label: str
    value: Decimal
    p95: Decimal | None
    count: int
    worst: list[ReadingJson]


class SignalJson(TypedDict):
    name: str
    title: str
    unit: Unit
    bars: list[BarJson]


class LeverJson(TypedDict):
    agent: str
    title: str
    how: str
    estimated_saving_usd: Decimal
    percent: Decimal
    worst: list[ReadingJson]


class SignalsJson(TypedDict):
    book: Book | None
    runs: int
    uncounted_runs: int
    levers: list[LeverJson]
    signals: list[SignalJson]


def charge_json(line: Line) -> ChargeJson:
    charge, usage, miss = line.charge, line.charge.usage, line.charge.miss
    missed = None
    if miss:
        missed = MissJson(cause=miss.cause, tokens=miss.tokens, idle_ms=miss.idle_ms, first_difference=line.difference)
    return {
        "event": charge.seq,
        "step": charge.step,
        "kind": charge.kind,
        "model": charge.model or None,
        "usage": Tokens(
            input_tokens=usage.input_tokens, cached_tokens=usage.cached_tokens, output_tokens=usage.output_tokens
        ),
        "usage_estimated": charge.estimated,
        "cost_usd": line.spent.cost_usd,
        "parts_usd": line.spent.parts_usd,
        "cache_miss": missed,
        "stored_bytes": charge.stored_bytes,
    }


def signals_json(book: Book | None, runs: Sequence[Profiled], uncounted: int) -> SignalsJson:
    return {
        "book": book,
        "runs": len(runs),
        "uncounted_runs": uncounted,
        "levers": [
            LeverJson(
                agent=lever.agent,
                title=lever.title,
                how=lever.how,
                estimated_saving_usd=lever.saving_usd,
                percent=lever.share,
                worst=_worst(lever.readings),
            )
            for lever in levers(runs)
        ],
        "signals": [
            SignalJson(
                name=name,
                title=signal.title,
                unit=signal.unit,
                bars=[
                    BarJson(
                        label=bar.label,
                        value=Decimal(bar.value),
                        p95=None if bar.p95 is None else Decimal(bar.p95),
                        count=len(bar.readings),
                        worst=_worst(bar.readings),
                    )
                    for bar in signal.bars(runs)
                ],
            )
            for name, signal in SIGNALS.items()
        ],
    }


def _worst(readings: list[Reading]) -> list[ReadingJson]:
    return [ReadingJson(run=one.run.uid, event=one.seq, value=Decimal(one.value)) for one in readings[:MOST_READINGS]]
