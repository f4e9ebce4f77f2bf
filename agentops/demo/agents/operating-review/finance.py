"""The finance system: recurring revenue and exchange rates."""

from collections import Counter

from company import RATES, before, checked, customers, half_year
from export import Table, table


def revenue_bridge(month: str) -> Table:
    """From opening to closing MRR in USD, for the six months up to a month (YYYY-MM)."""
    header = "month,opening_mrr,expansion,downgrades,churn,currency_effect,new_business,closing_mrr,customers"
    return table(header, map(_bridge, half_year(month)))


def exchange_rates(month: str) -> Table:
    """US dollars for a euro and a pound at each month's end, for six months."""
    return table("month,eur_usd,gbp_usd", ([one, RATES["EUR"][one], RATES["GBP"][one]] for one in half_year(month)))


def subscriptions(month: str) -> Table:
    """Every subscription at the month's end. Large."""
    checked(month)
    return table(
        "customer,name,segment,currency,seats,seat_price,mrr_usd",
        (
            [one.id, one.name, one.segment, one.currency, one.seats[month], one.seat_price, one.usd(month)]
            for one in customers()
            if one.seats.get(month)
        ),
    )


def largest_losses(month: str) -> Table:
    """The eight customers whose contract changes lowered MRR most in the month, without currency effects."""
    checked(month)
    losing = sorted((one for one in customers() if one.movement(month) < 0), key=lambda one: one.movement(month))
    return table(
        "customer,name,segment,currency,opening_usd,loss_usd",
        (
            [one.id, one.name, one.segment, one.currency, one.usd(before(month)), one.movement(month)]
            for one in losing[:8]
        ),
    )


def _bridge(month: str) -> list[object]:
    moved = Counter[str]()
    for one in customers():
        moved["opening"] += one.usd(before(month))
        moved["closing"] += one.usd(month)
        moved["customers"] += bool(one.seats.get(month))
        change = one.changes.get(month)
        if change and change.kind == "new":
            moved["new"] += one.usd(month)
            continue
        moved["currency"] += one.usd(month) - one.usd(month, before(month))
        if change:
            moved[change.kind] += one.movement(month)
    parts = ("opening", "expansion", "downgrade", "churn", "currency", "new", "closing", "customers")
    return [month, *(moved[part] for part in parts)]
