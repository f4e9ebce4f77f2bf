"""Takes notes from the latest summary and the results in view. Reading a step twice changes nothing."""

import re
from decimal import Decimal

from agentops.demo.standin.brains.audit import summary
from agentops.demo.standin.brains.audit.notes import Billed, Finding, Notes, Supplier
from agentops.demo.standin.brains.conversation import Conversation, Outcome, leading_object, one_line


def take_notes(conversation: Conversation) -> Notes:
    notes = summary.recall(str(conversation.inputs.get("month", "")), conversation.earlier)
    for step in conversation.steps:
        notes.news = ""
        for outcome in step:
            _read(notes, outcome)
        for finding in notes.open_findings:
            finding.billed = finding.billed or _billed(finding, notes.whole_export)
            _settle(notes, finding, step)
    return notes


def _read(notes: Notes, outcome: Outcome) -> None:
    supplier = notes.suppliers.get(str(outcome.arguments.get("supplier")))
    match outcome.tool:
        case "list_suppliers" if outcome.text.startswith("[") and (names := re.findall(r'"(.+?)"', outcome.text)):
            notes.suppliers = {name: notes.suppliers.get(name) or Supplier(name) for name in names}
            notes.supplier_count = len(names)
            notes.news = f"{len(names)} suppliers invoiced us in {notes.month}. I will take them in turn."
        case "export_invoice_lines" if outcome.reference:
            notes.export = outcome.reference
        case "export_invoice_lines" if outcome.text.startswith("line,"):
            notes.whole_export = outcome.text
        case "get_supplier_account" if supplier and (posted := leading_object(outcome.text).get("posted_total")):
            supplier.posted = Decimal(posted)
        case "match_invoices" if supplier:
            _read_match(notes, supplier, outcome)
        case "read_evidence":
            _read_page(notes, outcome)
        case "request_credit_note" if supplier:
            number = re.search(r"CR-\d+", outcome.text)
            supplier.claim = "failed" if outcome.error else number[0] if number else "requested"
            notes.news = f"Credit note request to {supplier.name}: {supplier.claim} (simulated)."


def _read_match(notes: Notes, supplier: Supplier, outcome: Outcome) -> None:
    if outcome.error and outcome.arguments.get("source") != "scans":
        supplier.edi_error = one_line(outcome.error.partition("\n")[0], 160)
        notes.news = f"The EDI match failed for {supplier.name}."
    elif done := re.search(r"done lines=(\d+) total=(\d+\.\d+) exceptions=(\d+)", outcome.text):
        total = Decimal(done[2])
        supplier.exceptions, supplier.log = int(done[3]), outcome.reference
        supplier.unmatched = (supplier.posted or total) - total
        verdict = f"{supplier.unmatched:,.2f} short of" if supplier.unmatched else "equal to"
        notes.news = f"{supplier.name}: {done[1]} lines for {total:,.2f}, {verdict} the ledger; {done[3]} flagged."
        if not outcome.reference:
            _read_warnings(supplier, outcome.text, r"\d+")


def _read_page(notes: Notes, outcome: Outcome) -> None:
    """Takes only what was looked for, so that the steps do not depend on the size of a page."""
    sought = str(outcome.arguments.get("find"))
    for supplier in notes.suppliers.values():
        if supplier.log and supplier.log == outcome.arguments.get("ref"):
            _read_warnings(supplier, outcome.text, re.escape(sought.removeprefix("exception=")))
    for finding in notes.open_findings:
        if finding.line == sought:
            finding.billed = finding.billed or _billed(finding, outcome.text)


def _read_warnings(supplier: Supplier, text: str, number_pattern: str) -> None:
    for number, line, check in re.findall(rf"WARN exception=({number_pattern}) line=(\S+) check=(\w+):", text):
        if int(number) == len(supplier.findings) + 1:
            supplier.findings.append(Finding(line, check))


def _billed(finding: Finding, rows: str) -> Billed | None:
    row = re.search(rf"{re.escape(finding.line)},([\d-]+),([\w-]+),([\w-]+),(\d+),(\d+\.\d+),", rows)
    return Billed(row[1], row[2], row[3], int(row[4]), Decimal(row[5])) if row else None


def _settle(notes: Notes, finding: Finding, step: list[Outcome]) -> None:
    results = {outcome.tool: leading_object(outcome.text) for outcome in step}
    receipt, contract = results.get("get_deliveries", {}), results.get("get_contract_price", {})
    billed = finding.billed
    if not billed or (receipt.get("order"), contract.get("sku")) != (billed.order, billed.sku):
        return
    delivered = sum(delivery["quantity"] for delivery in receipt["deliveries"])
    quantity = min(billed.quantity, delivered - receipt["already_paid_for"])
    price = min(billed.unit_price, Decimal(contract["unit_price"]))
    finding.overbilled = billed.quantity * billed.unit_price - quantity * price
    if receipt["already_paid_for"]:
        why = f"{receipt['already_paid_for']} of the {delivered} delivered were already paid for"
    elif finding.check == "quantity":
        why = f"{billed.quantity} billed and {delivered} delivered, the last on {receipt['deliveries'][-1]['date']}"
    else:
        why = f"billed at {billed.unit_price}, and the {contract['basis']} of {contract['since']} says {price}"
    verdict = f"is overbilled by {finding.overbilled:,.2f}" if finding.overbilled else "is correct after all"
    notes.news = f"{finding.line} {verdict}: {why}."
