"""The CRM: what changed in each contract, and why."""

from company import before, checked, chosen
from export import Table, table


def contract_changes(month: str, customer: str | None = None) -> Table:
    """Every contract signed, expanded, downgraded or ended in the month, with the reason. Large, unless for one id."""
    checked(month)
    rows = [
        (
            *(change.day, one.id, one.name, one.segment, change.kind),
            *(one.seats.get(before(month), 0), one.seats[month], change.reason),
        )
        for one in chosen(customer)
        if (change := one.changes.get(month))
    ]
    return table("signed,customer,name,segment,change,seats_before,seats_after,reason", sorted(rows))
