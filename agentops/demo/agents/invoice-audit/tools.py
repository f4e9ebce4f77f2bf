"""Stand-ins for an accounts system. They read generated records and change nothing."""

import csv
import hashlib
import io
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, Literal

from books import Line, books_for


class EdiParseError(Exception):
    pass


def list_suppliers(month: str) -> dict[str, Any]:
    """The register's entry for each supplier that invoiced us in a month (YYYY-MM)."""
    entries = [
        {
            "name": supplier,
            "account": f"AP-{4010 + 10 * index}",
            "currency": "EUR",
            "payment_terms": "30 days net",
            "edi_contact": f"edi@{supplier.lower().replace(' ', '-')}.example",
            "supplies": sorted({line.item for line in lines}),
        }
        for index, (supplier, lines) in enumerate(books_for(month).lines.items())
    ]
    return {"month": month, "suppliers": entries}


def export_invoice_lines(month: str) -> str:
    """Every invoice line of the month, as a large CSV."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["line", "date", "order", "sku", "quantity", "unit_price", "amount", "supplier", "item"])
    writer.writerows(
        [line.id, line.day, line.order, line.sku, line.quantity, line.unit_price, line.amount, line.supplier, line.item]
        for lines in books_for(month).lines.values()
        for line in lines
    )
    return text.getvalue()


def get_supplier_account(supplier: str, month: str) -> dict[str, Any]:
    """What the ledger has posted for a supplier in the month."""
    lines = _lines_of(supplier, month)
    return {
        "supplier": supplier,
        "invoices": len({line.id.partition("/")[0] for line in lines}),
        "posted_total": str(sum(line.amount for line in lines)),
    }


def match_invoices(supplier: str, month: str, source: Literal["edi", "scans"] = "edi") -> str:
    """Matches a supplier's invoice lines to orders and deliveries. Returns a long log that ends with the totals.

    Args:
        source: The supplier's EDI feed, or the slower scans of its paper invoices.
    """
    lines = _lines_of(supplier, month)
    if source == "edi" and supplier == books_for(month).garbled_supplier:
        raise EdiParseError("INVOIC D.96A segment 212 (MOA+203): expected a decimal amount, got '1.284,50'")
    night = (date.fromisoformat(f"{month}-01") + timedelta(32)).replace(day=5)
    entries = [f"INFO start supplier={supplier!r} month={month} source={source}", *_match(lines)]
    return "".join(
        f"{night}T02:10:{index * 0.173:06.3f}Z matcher {entry}\n" for index, entry in enumerate(entries, start=1)
    )


def get_deliveries(order: str) -> dict[str, Any]:
    """What the warehouse received on an order, and how many units were paid for on earlier invoices."""
    lines = books_for(f"20{order[3:5]}-{order[5:7]}").lines.values() if order[3:7].isdecimal() else ()
    for line in (line for of_supplier in lines for line in of_supplier if line.order == order):
        deliveries = [{"date": str(day), "quantity": quantity} for day, quantity in line.deliveries]
        return {"order": order, "deliveries": deliveries, "already_paid_for": line.already_paid_for}
    raise LookupError(f"there is no order {order!r}")


def get_contract_price(sku: str, day: str) -> dict[str, Any]:
    """The agreed unit price of an item on a day (YYYY-MM-DD), amendments included."""
    books = books_for(day[:7])
    if sku not in books.prices:
        raise LookupError(f"no contract covers {sku!r}")
    since, price = books.price(sku, date.fromisoformat(day))
    amended = (since, price) != books.prices[sku][0]
    return {"sku": sku, "unit_price": str(price), "since": str(since), "basis": "amendment" if amended else "contract"}


def request_credit_note(supplier: str, month: str, amount: str, lines: list[str]) -> dict[str, Any]:
    """Asks a supplier to credit an amount, such as 120.50, for overbilled invoice lines. Simulated."""
    if unknown := set(lines) - {line.id for line in _lines_of(supplier, month)}:
        raise LookupError(f"{supplier} did not invoice {', '.join(sorted(unknown))} in {month}")
    number = int(hashlib.sha256(f"{supplier} {month}".encode()).hexdigest(), 16) % 9000 + 1000
    return {"request": f"CR-{number}", "amount": amount, "status": "simulated; nothing was sent"}


def _lines_of(supplier: str, month: str) -> list[Line]:
    if supplier not in books_for(month).lines:
        raise LookupError(f"there is no supplier {supplier!r}; list_suppliers has the names")
    return books_for(month).lines[supplier]


def _match(lines: list[Line]) -> Iterator[str]:
    exceptions: list[str] = []
    # The log's first line is its heading.
    for log_line, line in enumerate(lines, start=2):
        # The matcher knows only the order's price and the deliveries booked by the invoice date.
        received = sum(quantity for day, quantity in line.deliveries if day <= line.day)
        if line.already_paid_for:
            fault = "duplicate: the order was invoiced before"
        elif received < line.quantity:
            fault = "quantity: more billed than received"
        elif line.unit_price > line.order_price:
            fault = "price: above the order's price"
        else:
            yield f"INFO matched line={line.id} order={line.order} checks=price,quantity,duplicate result=passed"
            continue
        exceptions.append(str(log_line))
        yield f"WARN exception={len(exceptions)} line={line.id} check={fault}"
    where = f" at_log_lines={','.join(exceptions)}" if exceptions else ""
    yield f"INFO done lines={len(lines)} total={sum(line.amount for line in lines)} exceptions={len(exceptions)}{where}"
