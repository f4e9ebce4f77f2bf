"""The help desk: tickets, and how soon they were answered."""

import random
from functools import cache
from statistics import median
from typing import NamedTuple

from company import checked, chosen, customers, half_year
from export import Table, table

_TOPICS = ("Sign-in", "Billing", "Reports", "Data sync", "Permissions", "Mobile app", "How-to")


class Ticket(NamedTuple):
    opened: str
    customer: str
    topic: str
    priority: str
    hours: float


def ticket_summary(month: str, customer: str | None = None) -> Table:
    """Tickets and first response time for the six months up to a month, for all customers or one id."""
    ids, rows = {one.id for one in chosen(customer)}, []
    for period in half_year(month):
        opened = [ticket for ticket in _opened(period) if ticket.customer in ids]
        hours = round(median(ticket.hours for ticket in opened), 1) if opened else ""
        rows.append([period, customer or "all", len(opened), sum(one.priority == "urgent" for one in opened), hours])
    return table("month,customer,tickets,urgent,median_response_hours", rows)


def tickets(month: str) -> Table:
    """Every ticket opened in the month. Large."""
    rows = ([f"T-{month[5:]}{number:04}", *ticket] for number, ticket in enumerate(_opened(checked(month)), 1))
    return table("ticket,opened,customer,topic,priority,response_hours", rows)


@cache
def _opened(month: str) -> list[Ticket]:
    dice, opened = random.Random(f"tickets {month}"), []
    pace = dice.uniform(0.9, 1.25)
    for one in customers():
        usual = round(dice.uniform(0.3, 1.7) * one.seats.get(month, 0) ** 0.5 / 6)
        for number in range(usual + round(22 * one.strain(month))):
            is_fault = number >= usual
            priority = "urgent" if dice.random() < (0.5 if is_fault else 0.07) else "normal"
            hours = round(dice.lognormvariate(pace - (priority == "urgent"), 0.6), 1)
            topic = "Data sync" if is_fault else dice.choice(_TOPICS)
            opened.append(Ticket(f"{month}-{dice.randint(1, 28):02}", one.id, topic, priority, hours))
    return sorted(opened)
