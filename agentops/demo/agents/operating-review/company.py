"""An invented company's customers and contracts. Every source is derived from these, so the sources agree."""

import random
from dataclasses import dataclass
from functools import cache

MONTHS = [f"2026-{number:02}" for number in range(1, 13)]
# US dollars for one unit, at each month's end. The euro's slip in October is real, and small.
RATES = {
    "USD": dict.fromkeys(MONTHS, 1.0),
    "EUR": dict(
        zip(MONTHS, (1.094, 1.096, 1.093, 1.097, 1.099, 1.098, 1.101, 1.1, 1.102, 1.087, 1.088, 1.09), strict=True)
    ),
    "GBP": dict(
        zip(MONTHS, (1.281, 1.283, 1.28, 1.284, 1.286, 1.285, 1.287, 1.289, 1.288, 1.281, 1.283, 1.282), strict=True)
    ),
}
DOWNGRADE_MONTH = "2026-10"
_DOWNGRADES = ((0.48, "Moved its field teams to another tool"), (0.41, "Cut unused seats at renewal after sync faults"))
_FIRST_CUSTOMERS = 420
# The share of customers, their seats, the price of a seat, and the chance of leaving in a month.
_SEGMENTS = {
    "Enterprise": (0.08, (400, 1600), (42, 48), 0.0),
    "Mid-market": (0.27, (60, 250), (48, 54), 0.004),
    "Small": (0.65, (5, 50), (54, 60), 0.016),
}
_REASONS = {
    "new": ("Inbound trial", "Partner referral", "Outbound campaign"),
    "expansion": ("New team onboarded", "Headcount growth", "Rolled out to another site"),
    "downgrade": ("Headcount reduction", "Unused seats removed", "Budget review"),
    "churn": ("Closed the business", "Chose a competitor", "Project ended"),
}
_PLACES = """Alder Arden Ashby Bexley Birch Brack Calder Carrow Corvin Dunmore Elmet Farrow Fenwick Garrick Halden
Harlow Ivers Jarrow Kestrel Larkin Linden Marlow Merrow Norland Oakhill Orwin Pellam Quarry Redfern Rowan Selby
Stanmore Tamber Thorne Ulver Varley Wexford Whitlow Yarrow Zeller"""
_TRADES = "Logistics Foods Health Energy Retail Media Marine Robotics Insurance Textiles Labs Freight Studios Builders"


@dataclass(frozen=True)
class Change:
    day: str
    kind: str
    reason: str


@dataclass(frozen=True)
class Customer:
    id: str
    name: str
    segment: str
    currency: str
    seat_price: int
    # By month: the seats at its end, and what changed them.
    seats: dict[str, int]
    changes: dict[str, Change]

    def usd(self, month: str, rate_of: str | None = None) -> int:
        """Its MRR at the month's end, at that month's rate or another's."""
        return round(self.seats.get(month, 0) * self.seat_price * RATES[self.currency][rate_of or month])

    def movement(self, month: str) -> int:
        """What its contract's change did to MRR, without the currency's part."""
        return self.usd(month, before(month)) - self.usd(before(month))

    def strain(self, month: str) -> float:
        """From 0 to 1. A large downgrade shows in usage and tickets for months before it is signed."""
        change = self.changes.get(DOWNGRADE_MONTH)
        if change is None or change.reason not in [reason for _, reason in _DOWNGRADES]:
            return 0
        return {-3: 0.3, -2: 0.65, -1: 1, 0: 0.4, 1: 0.2}.get(MONTHS.index(month) - MONTHS.index(DOWNGRADE_MONTH), 0)


def before(month: str) -> str:
    return MONTHS[MONTHS.index(month) - 1]


def checked(month: str) -> str:
    if month not in MONTHS[1:]:
        raise LookupError(f"there is no data for {month!r}; give a month from {MONTHS[1]} to {MONTHS[-1]}")
    return month


def half_year(month: str) -> list[str]:
    return MONTHS[1 : MONTHS.index(checked(month)) + 1][-6:]


def chosen(customer: str | None) -> list[Customer]:
    """One customer, or all."""
    if not (found := [one for one in customers() if customer in (None, one.id)]):
        raise LookupError(f"there is no customer {customer!r}; give an id such as C-0042")
    return found


@cache
def customers() -> list[Customer]:
    dice = random.Random("customers")
    names = [f"{place} {trade}" for place in _PLACES.split() for trade in _TRADES.split()]
    dice.shuffle(names)
    joined = [MONTHS[0]] * _FIRST_CUSTOMERS + [month for month in MONTHS[1:] for _ in range(dice.randint(6, 10))]
    everyone = [_customer(number, names[number], month) for number, month in enumerate(joined, 1)]
    in_dollars = [one for one in everyone if one.currency == "USD"]
    largest = sorted(in_dollars, key=lambda one: -one.usd(before(DOWNGRADE_MONTH)))
    for customer, (share, reason), day in zip(largest, _DOWNGRADES, (13, 21), strict=False):
        left = round(customer.seats[before(DOWNGRADE_MONTH)] * (1 - share))
        for month in MONTHS[MONTHS.index(DOWNGRADE_MONTH) :]:
            customer.seats[month] = left
            customer.changes.pop(month, None)
        customer.changes[DOWNGRADE_MONTH] = Change(f"{DOWNGRADE_MONTH}-{day}", "downgrade", reason)
    return everyone


def _customer(number: int, name: str, joined: str) -> Customer:
    dice = random.Random(f"customer {number}")
    shares = [share for share, *_ in _SEGMENTS.values()] if joined == MONTHS[0] else [0, 0.3, 0.7]
    (segment,) = dice.choices(list(_SEGMENTS), shares)
    (currency,) = dice.choices(list(RATES), [0.64, 0.26, 0.1])
    _, sizes, prices, leaving = _SEGMENTS[segment]
    customer = Customer(f"C-{number:04}", name, segment, currency, dice.randint(*prices), {}, {})
    seats = dice.randint(*sizes)
    for month in MONTHS[MONTHS.index(joined) :]:
        luck, step, kind = dice.random(), max(round(seats * dice.uniform(0.04, 0.14)), 1), ""
        if month == joined:
            kind = "new"
        elif luck < leaving:
            kind, seats = "churn", 0
        elif luck < 0.05 and segment != "Enterprise" and seats > step:
            kind, seats = "downgrade", seats - step
        elif luck > 0.87:
            kind, seats = "expansion", seats + step
        if kind:
            customer.changes[month] = Change(f"{month}-{dice.randint(1, 28):02}", kind, dice.choice(_REASONS[kind]))
        customer.seats[month] = seats
        if not seats:
            break
    return customer
