"""Amounts of money: as they are typed, as the database adds them up, and as they are written in full."""

from decimal import Decimal, InvalidOperation
from math import ceil

from access.errors import BadInput

MOST_USD = 1_000_000
# Of a picodollar, the whole unit in which the database adds and compares money.
PLACES = 12


def picodollars(usd: Decimal) -> int:
    """Rounded up, so that no limit is passed by rounding."""
    return ceil(usd.scaleb(PLACES))


def as_usd(picodollars: int) -> Decimal:
    return plain(Decimal(picodollars).scaleb(-PLACES))


def amount(text: str, what: str) -> Decimal | None:
    """None for an empty text."""
    try:
        if not (text := text.strip()):
            return None
        if 0 <= (value := Decimal(text.removeprefix("$"))) <= MOST_USD and value == round(value, 6):
            return plain(abs(round(value, 6)))
    except InvalidOperation:
        pass
    raise BadInput(f"{what} is an amount in dollars such as 7.50, up to {MOST_USD:,}, with six decimals at most.")


def plain(value: Decimal) -> Decimal:
    """Without trailing zeros, and without an exponent for them."""
    return Decimal(f"{value.normalize():f}")


def exact(value: Decimal) -> str:
    """Every digit, and at least the cents."""
    return f"${value:,.2f}" if value == round(value, 2) else f"${value.normalize():,f}"
