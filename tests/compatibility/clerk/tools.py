import hashlib
import os
from pathlib import Path


class NoAnswer(Exception):
    in_doubt = True


def look(table: str, rows: int = 1) -> str:
    """Reads a table."""
    return "".join(f"{table} row {n} é😀 {hashlib.sha256(f'{table}{n}'.encode()).hexdigest()}\n" for n in range(rows))


def pay(invoice: str, idempotency_key: str, amount: int = 10) -> str:
    """Pays an invoice."""
    with Path(os.environ["BANK_FILE"]).open("a") as bank:
        print(invoice, idempotency_key, file=bank)
    if invoice == "doubt":
        raise NoAnswer("the bank hung up")
    return f"paid {invoice}"
