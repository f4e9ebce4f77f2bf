"""The data warehouse: how many of the licensed seats were used."""

import random

from company import Customer, checked, chosen, customers, half_year
from export import Table, table


def usage_summary(month: str, customer: str | None = None) -> Table:
    """Licensed and active seats for the six months up to a month, for all customers or one id."""
    rows = []
    for period in half_year(month):
        present = [one for one in chosen(customer) if one.seats.get(period)]
        licensed, active = sum(one.seats[period] for one in present), sum(_active(one, period) for one in present)
        rows.append([period, customer or "all", len(present), licensed, active])
    return table("month,customer,accounts,licensed_seats,active_seats", rows)


def usage_by_customer(month: str) -> Table:
    """Each customer's licensed and active seats in the month. Large."""
    checked(month)
    rows = ([one.id, one.name, one.seats[month], _active(one, month)] for one in customers() if one.seats.get(month))
    return table("customer,name,licensed,active", rows)


def _active(customer: Customer, month: str) -> int:
    habit = random.Random(customer.id).uniform(0.72, 0.92) + random.Random(customer.id + month).uniform(-0.03, 0.03)
    return round(customer.seats[month] * habit * (1 - 0.45 * customer.strain(month)))
