"""What a model costs in a workspace at a moment: by its own entries, or else by the built-in table."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from access.models import Workspace
from compaction.prices import ALIASES, HOLIDAYS, PEAK_PRICES, Price, is_peak
from runs.money.terms import Entry, Terms, terms_of

BUILT_IN = tuple(
    Entry(model, since, price, price.halved()) for model, dated in PEAK_PRICES.items() for since, price in dated
)


class Row(NamedTuple):
    entry: Entry
    built_in: bool
    in_force: bool


class PriceList:
    """None means unpriced, which is not the same as free."""

    def __init__(self, terms: Terms) -> None:
        self.holidays = HOLIDAYS.union(terms.holidays)
        # For each model, in the order in which they give way: the workspace's own before the built-in, newest first.
        self.entries: dict[str, list[Entry]] = {}
        for entry in (*_newest_first(terms.prices), *_newest_first(BUILT_IN)):
            self.entries.setdefault(entry.model, []).append(entry)

    def models(self) -> list[str]:
        return sorted(self.entries)

    def rows(self, moment: datetime) -> list[Row]:
        return [
            Row(entry, any(entry is one for one in BUILT_IN), entry is self.entry(model, moment))
            for model in self.models()
            for entry in self.entries[model]
        ]

    def entry(self, model: str, moment: datetime) -> Entry | None:
        return next((one for one in self.entries.get(ALIASES.get(model, model), ()) if one.since <= moment), None)

    def at(self, model: str, moment: datetime) -> Price | None:
        return self.peak(model, moment) if self.is_peak(moment) else self.off_peak(model, moment)

    def peak(self, model: str, moment: datetime) -> Price | None:
        return entry.peak if (entry := self.entry(model, moment)) else None

    def off_peak(self, model: str, moment: datetime) -> Price | None:
        return entry.off_peak if (entry := self.entry(model, moment)) else None

    def is_peak(self, moment: datetime) -> bool:
        return is_peak(moment) and moment.astimezone(UTC).date() not in self.holidays


def _newest_first(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.since, reverse=True)


def price_list(workspace: Workspace) -> PriceList:
    """As of when the workspace was read. It makes no query."""
    return _listed(terms_of(workspace))


_listed = lru_cache(maxsize=256)(PriceList)


def price_for(workspace: Workspace, model: str, moment: datetime) -> Price | None:
    return price_list(workspace).at(model, moment)
