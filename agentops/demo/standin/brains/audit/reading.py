"""Takes notes from what was carried over and from the results in view. Reading a step twice changes nothing."""

import re
from decimal import Decimal

from agentops.demo.standin.brains.audit import keeping
from agentops.demo.standin.brains.audit.notes import Billed, Finding, Notes, Supplier
from agentops.demo.standin.brains.audit.summary import read_summaries
from agentops.demo.standin.brains.conversation import Conversation, Outcome, leading_object, one_line


def carried_notes(conversation: Conversation) -> Notes:
    notes = Notes(str(conversation.inputs.get("month", "")))
    keeping.read_state(notes, conversation.state)
    read_summaries(notes, conversation.earlier)
    return notes


def take_notes(conversation: Conversation, *, judging_latest: bool = True) -> Notes:
    notes = carried_notes(conversation)
    for step in conversation.steps:
        notes.news = ""
        for outcome in step:
            _read(notes, outcome)
        for finding in notes.open_findings:
            finding.billed = finding.billed or _billed(finding, notes.whole_export)
            if judging_latest or step is not conversation.steps[-1]:
                _settle(notes, finding, step)
    return notes


def _read(notes: Notes, outcome: Outcome) -> None:
    supplier = notes.suppliers.get(str(outcome.arguments.get("supplier")))
    match outcome.tool:
        case "match_invoices" if supplier:
            _read_match(notes, supplier, outcome)
        case "request_credit_note" if supplier:
            supplier.claim = keeping.claim_number(outcome.text)
            notes.news = f"Credit note request to {supplier.name}: {supplier.claim} (simulated)."
        case _ if outcome.error:
            pass
        case "list_suppliers":
            _read_register(notes, outcome)
        case "export_invoice_lines" if outcome.reference:
            notes.export, notes.export_header = outcome.reference, outcome.text.split("\n")[1]
        case "export_invoice_lines":
            notes.whole_export = outcome.text
        case "get_supplier_account" if supplier and (posted := leading_object(outcome.text).get("posted_total")):
            supplier.posted = Decimal(posted)
        case "read_evidence":
            _read_page(notes, outcome)
        case "search":
            for finding in notes.open_findings:
                finding.billed = finding.billed or _billed(finding, outcome.text)
        case "milestone":
            keeping.read_milestone(notes, outcome.arguments)
        case "note":
            keeping.read_why_nots(notes, outcome.arguments.get("text", ""))
        case "read_ledger":
            keeping.read_earlier_milestones(notes, outcome.text)
            notes.lacks_milestones = False


def _read_register(notes: Notes, outcome: Outcome) -> None:
    shown = outcome.text.partition("suppliers[*].name = ")[2]
    for name in re.findall(r'"(.+?)"', shown) or re.findall(r'"name": ?"(.+?)"', outcome.text):
        notes.supplier(name)
    notes.register = outcome.reference
    notes.news = f"{len(notes.suppliers)} suppliers invoiced us in {notes.month}. I will take them in turn."


def _read_match(notes: Notes, supplier: Supplier, outcome: Outcome) -> None:
    if outcome.error and outcome.arguments.get("source") != "scans":
        supplier.edi_error = one_line(outcome.error.partition("\n")[0], 160)
        notes.news = f"The EDI match failed for {supplier.name}."
    elif done := re.search(r"lines=(\d+) total=(\d+\.\d+) exceptions=(\d+)(?: at_log_lines=(\S+))?", outcome.text):
        total = Decimal(done[2])
        supplier.exceptions, supplier.log = int(done[3]), outcome.reference
        supplier.log_lines = done[4].split(",") if done[4] else []
        supplier.unmatched = (supplier.posted or total) - total
        verdict = f"{supplier.unmatched:,.2f} short of" if supplier.unmatched else "equal to"
        notes.news = f"{supplier.name}: {done[1]} lines for {total:,.2f}, {verdict} the ledger; {done[3]} flagged."
        _read_warnings(supplier, outcome.text)


def _read_page(notes: Notes, outcome: Outcome) -> None:
    record = leading_object(outcome.text.partition("\n")[2])
    for supplier in notes.suppliers.values():
        if supplier.log and supplier.log == outcome.arguments.get("ref"):
            _read_warnings(supplier, outcome.text)
        elif supplier.name == record.get("name"):
            supplier.edi_contact = record.get("edi_contact")


def _read_warnings(supplier: Supplier, text: str) -> None:
    for line, check in re.findall(r"WARN exception=\d+ line=(\S+) check=(\w+):", text):
        supplier.finding(line, check)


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
