"""A workspace's price list."""

from datetime import date, datetime
from decimal import Decimal
from typing import TypedDict

from access.models import Workspace
from compaction.prices import HOLIDAYS, Price
from runs.clock import now
from runs.money.prices import price_list


class PerMillionJson(TypedDict):
    hit: Decimal
    miss: Decimal
    output: Decimal


class PriceJson(TypedDict):
    model: str
    since: datetime
    peak: PerMillionJson
    off_peak: PerMillionJson
    built_in: bool
    in_force: bool


class HolidayJson(TypedDict):
    day: date
    built_in: bool


class PricesJson(TypedDict):
    prices: list[PriceJson]
    holidays: list[HolidayJson]
    is_peak: bool


def prices_json(workspace: Workspace) -> PricesJson:
    listed, moment = price_list(workspace), now()
    prices = [
        PriceJson(
            model=row.entry.model,
            since=row.entry.since,
            peak=_per_million(row.entry.peak),
            off_peak=_per_million(row.entry.off_peak),
            built_in=row.built_in,
            in_force=row.in_force,
        )
        for row in listed.rows(moment)
    ]
    holidays = [HolidayJson(day=day, built_in=day in HOLIDAYS) for day in sorted(listed.holidays)]
    return {"prices": prices, "holidays": holidays, "is_peak": listed.is_peak(moment)}


def _per_million(price: Price) -> PerMillionJson:
    return {"hit": price.hit, "miss": price.miss, "output": price.output}
