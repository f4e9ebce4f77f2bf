"""A made-up company's purchase records. A month always gives the same ones."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from random import Random

# Each supplier's items, with their usual price in cents.
CATALOGUE = {
    "Norvik Packaging": {"Carton 600x400": 185, "Stretch film": 1240, "Pallet collar": 960, "Packing tape": 215},
    "Halden Steel": {"Flat bar 40x5": 2180, "Sheet 2 mm": 6450, "Box section": 3890, "Angle 30x30": 1475},
    "Brandt Electrical": {"Contactor 25 A": 3420, "Cable gland M20": 145, "DIN rail": 690, "Relay 24 V": 1180},
    "Castell Logistics": {"Pallet, domestic": 4800, "Pallet, EU": 9250, "Parcel": 790, "Storage week": 420},
    "Oakfield Office": {"A4 paper, box": 2390, "Toner, black": 6890, "Label roll": 845, "Archive box": 310},
    "Verde Chemicals": {"Degreaser 5 l": 2760, "Cutting oil 5 l": 4130, "Primer 1 l": 1590, "Thinner 1 l": 720},
    "Marlow Safety": {"Nitrile gloves": 890, "Safety glasses": 465, "Ear defenders": 1720, "Hi-vis vest": 540},
    "Tessin Tooling": {"End mill 8 mm": 2840, "Turning insert": 915, "Drill 6.8 mm": 480, "Tap M8": 1360},
    "Lindqvist Bearings": {"Bearing 6204": 630, "Pillow block": 2210, "Shaft seal": 295, "Linear bush": 1540},
    "Dunmore Fasteners": {"Bolt M8, box": 1420, "Lock nut, box": 780, "Washer, box": 390, "Rivet, box": 1130},
}
# The matcher flags all five kinds, but an amended price and a late delivery were billed correctly.
ANOMALIES = ["overpriced"] * 4 + ["short"] * 3 + ["duplicate"] * 2 + ["amended"] * 3 + ["late"] * 3
ANOMALIES_A_SUPPLIER = [3, 2, 2, 2, 2, 2, 1, 1, 0, 0]
CENT = Decimal("0.01")


@dataclass
class Line:
    id: str
    supplier: str
    day: date
    order: str
    sku: str
    item: str
    quantity: int
    unit_price: Decimal = Decimal(0)
    order_price: Decimal = Decimal(0)
    deliveries: list[tuple[date, int]] = field(default_factory=list)
    already_paid_for: int = 0

    @property
    def amount(self) -> Decimal:
        return self.quantity * self.unit_price


@dataclass
class Books:
    lines: dict[str, list[Line]]  # By supplier.
    prices: dict[str, list[tuple[date, Decimal]]]  # By SKU, with the day from which each applies.
    garbled_supplier: str  # Its EDI feed cannot be parsed.

    def price(self, sku: str, day: date) -> tuple[date, Decimal]:
        return max(entry for entry in self.prices[sku] if entry[0] <= day)


@lru_cache(maxsize=4)
def books_for(month: str) -> Books:
    if not re.fullmatch(r"20[0-9]{2}-(0[1-9]|1[0-2])", month):
        raise ValueError(f"month must look like 2026-11, not {month!r}")
    random, first = Random(month), date.fromisoformat(f"{month}-01")
    books = Books({}, {}, garbled_supplier=random.choice(list(CATALOGUE)[1:4]))
    anomalies = random.sample(ANOMALIES, len(ANOMALIES))
    counts = random.sample(ANOMALIES_A_SUPPLIER, len(ANOMALIES_A_SUPPLIER))
    for (supplier, items), count in zip(CATALOGUE.items(), counts, strict=True):
        skus = {f"{supplier[:3].upper()}-{110 + 10 * index}": item for index, item in enumerate(items)}
        for sku, item in skus.items():
            books.prices[sku] = [(first.replace(month=1), items[item] * CENT)]
        lines = books.lines[supplier] = _lines(random, supplier, skus, first, sum(map(len, books.lines.values())))
        # From the middle, which a preview does not show, and on different items, so that they do not interact.
        middle = random.sample(lines[30:-30], len(lines) - 60)
        chosen = list({line.sku: line for line in middle}.values())[:count]
        planted = {line.id: anomalies.pop() for line in chosen}
        for line in chosen:
            if planted[line.id] == "amended":
                books.prices[line.sku].append((line.day, _raised(random, books.price(line.sku, line.day)[1])))
        for line in lines:
            line.unit_price = line.order_price = books.price(line.sku, line.day)[1]
            _plant(random, planted.get(line.id), line, list_price=books.prices[line.sku][0][1])
    return books


def _lines(random: Random, supplier: str, skus: dict[str, str], first: date, orders_before: int) -> list[Line]:
    initials = "".join(word[0] for word in supplier.split())
    invoice, position, day = random.randrange(10_000, 90_000), 0, first
    total = random.randint(165, 195)
    lines = []
    for index in range(total):
        if position == 9 or random.random() < 0.2:
            invoice, position, day = invoice + random.randint(1, 9), 0, first + timedelta(index * 28 // total)
        position += 1
        sku, quantity = random.choice(list(skus)), random.choice([10, 12, 20, 24, 25, 40, 50, 60, 100])
        order = f"PO-{first:%y%m}-{orders_before + index + 1:04}"
        delivery = (day - timedelta(random.randint(1, 4)), quantity)
        lines.append(
            Line(
                f"{initials}-{invoice}/{position}",
                supplier,
                day,
                order,
                sku,
                skus[sku],
                quantity,
                deliveries=[delivery],
            )
        )
    return lines


def _plant(random: Random, anomaly: str | None, line: Line, list_price: Decimal) -> None:
    if anomaly == "overpriced":
        line.unit_price = _raised(random, line.unit_price)
    elif anomaly == "amended":
        line.order_price = list_price
    elif anomaly == "duplicate":
        line.already_paid_for = line.quantity
    elif anomaly in ("short", "late"):
        missing = random.randint(2, line.quantity // 2)
        line.deliveries = [(line.deliveries[0][0], line.quantity - missing)]
        if anomaly == "late":
            line.deliveries.append((line.day + timedelta(3), missing))


def _raised(random: Random, price: Decimal) -> Decimal:
    return (price * random.randint(106, 125) / 100).quantize(CENT)
