"""The metrics' arithmetic, and how much of a corrected definition a script can follow."""

import re
from decimal import Decimal

from agentops.demo.standin.brains.review.tables import Row

_CONSTANT_CURRENCY = re.compile(r"constant[ -](currency|rates)|(without|excluding) (the )?currency", re.IGNORECASE)


def is_at_constant_currency(instructions: str) -> bool:
    return bool(_CONSTANT_CURRENCY.search(_definition(instructions, "nrr")[1]))


def is_followed(instructions: str, metric: str) -> bool:
    return _definition(instructions, metric)[0] == 1 or (metric == "nrr" and is_at_constant_currency(instructions))


def _definition(instructions: str, metric: str) -> tuple[int, str]:
    found = re.search(rf"^- {metric}, version (\d+): (.*)", instructions, re.MULTILINE)
    return (int(found[1]), found[2]) if found else (1, "")


def percent(part: Decimal, whole: Decimal) -> Decimal:
    return round(part / whole * 100, 1)


def retention(row: Row, instructions: str) -> Decimal:
    currency = row["currency_effect"] if is_at_constant_currency(instructions) else 0
    return percent(row["closing_mrr"] - row["new_business"] - currency, row["opening_mrr"])


def seat_usage(row: Row) -> Decimal:
    return percent(row["active_seats"], row["licensed_seats"])


def moved(now: Decimal, before: Decimal, unit: str = "") -> str:
    if now == before:
        return f"stayed at {now}{unit}"
    return f"{'rose' if now > before else 'fell'} to {now}{unit} from {before}{unit}"
