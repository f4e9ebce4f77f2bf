"""A tool is a plain function. The model sees its name, type hints and docstring.

Return text, bytes or anything that fits JSON; a large result is stored whole and shown to the model in part. Raise to
fail: the model reads the message. A parameter named `run_id`, `run_inputs` or `idempotency_key` is filled in for you.
"""

import csv
from collections import Counter
from pathlib import Path
from typing import Literal

# Files beside this one are deployed with it. Runs share that copy, so write elsewhere.
TICKETS = Path(__file__).with_name("tickets.csv")


def count_tickets(by: Literal["area", "status", "priority"]) -> dict[str, int]:
    """Counts the tickets, largest group first.

    Args:
        by: The column to group by.
    """
    return dict(Counter(ticket[by] for ticket in _tickets()).most_common())


def search_tickets(text: str) -> list[str]:
    """Lists the number and subject of each ticket that mentions some text in any column.

    Args:
        text: A word or phrase, such as "invoice". Case does not matter.
    """
    return [
        f"{ticket['number']}: {ticket['subject']}"
        for ticket in _tickets()
        if text.casefold() in " ".join(ticket.values()).casefold()
    ]


def read_ticket(number: int) -> dict[str, str]:
    """Reads one ticket in full."""
    for ticket in _tickets():
        if ticket["number"] == str(number):
            return ticket
    raise LookupError(f"There is no ticket {number}.")


def _tickets() -> list[dict[str, str]]:
    with TICKETS.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
