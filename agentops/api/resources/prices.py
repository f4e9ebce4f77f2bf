"""Prices, in US dollars for a million tokens, and off-peak holidays."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from access.actors import Actor
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input
from agentops.presenting.prices import PricesJson, prices_json
from runs.money import price_editing

Since = Annotated[str, Meta(description="An ISO 8601 date or moment; UTC if it has no offset.")]


class PerMillion(Input):
    hit: Decimal
    miss: Decimal
    output: Decimal

    @property
    def figures(self) -> price_editing.Figures:
        return str(self.hit), str(self.miss), str(self.output)


class WhichPrice(Input):
    model: str
    since: Since = ""


class NewPrice(PerMillion):
    model: str
    since: Since = ""
    off_peak: Literal["half", "same"] | PerMillion | None = None


@endpoint("GET prices/", Role.REVIEWER)
def get_prices(actor: Actor) -> PricesJson:
    """The workspace's own prices and holidays, and the built-in ones."""
    return prices_json(actor.workspace)


@endpoint("PUT prices/", Role.ADMIN)
def save_price(actor: Actor, body: NewPrice) -> PricesJson:
    """Add a price, or correct the one for that model and moment.

    It holds from this minute unless `since` is given. Off-peak is by default half for a model of the built-in table,
    and the same for another. No recorded charge changes.
    """
    off_peak = body.off_peak.figures if isinstance(body.off_peak, PerMillion) else body.off_peak or ""
    price_editing.save_price(actor, body.model, body.since, body.figures, off_peak)
    return get_prices(actor)


@endpoint("DELETE prices/", Role.ADMIN)
def remove_price(actor: Actor, query: WhichPrice) -> PricesJson:
    """Remove one of the workspace's prices. `since` is needed if the model has several."""
    price_editing.remove_price(actor, query.model, query.since)
    return get_prices(actor)


@endpoint("PUT prices/holidays/{day}/", Role.ADMIN)
def add_holiday(actor: Actor, day: str) -> PricesJson:
    """Make a day in UTC, such as 2027-02-05, off-peak throughout."""
    price_editing.add_holiday(actor, day)
    return get_prices(actor)


@endpoint("DELETE prices/holidays/{day}/", Role.ADMIN)
def remove_holiday(actor: Actor, day: str) -> PricesJson:
    """Remove a holiday that the workspace added."""
    price_editing.remove_holiday(actor, day)
    return get_prices(actor)
