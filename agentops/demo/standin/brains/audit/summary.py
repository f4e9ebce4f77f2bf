"""Notes as a summary, and back. Each summary holds all that is known, because older ones leave the prompt."""

import re
from decimal import Decimal

from agentops.demo.standin.brains.audit.notes import Billed, Finding, Notes, Supplier

HEADING = "Audit notes"
_AMOUNT = r"-?\d+\.\d\d"


def write(notes: Notes) -> str:
    lines = [f"{HEADING}: {notes.supplier_count or 'unknown'} suppliers, export {notes.export or 'not kept'}."]
    for supplier in notes.suppliers.values():
        lines.append(f"- {supplier.name}: {'; '.join(_clauses(supplier)) or 'to do'}")
        if supplier.edi_error:
            lines.append(f"  Its EDI match failed with {supplier.edi_error}")
    return "\n".join(lines)


def _clauses(supplier: Supplier) -> list[str]:
    clauses = [] if supplier.posted is None else [f"posted {supplier.posted:.2f}"]
    if supplier.unmatched:
        clauses.append(f"unmatched {supplier.unmatched:.2f}")
    if supplier.exceptions is not None:
        clauses.append(f"{supplier.exceptions} flagged")
    if supplier.log and not supplier.is_checked:
        clauses.append(f"log {supplier.log}")
    clauses += [f"{finding.line} {finding.check} {_standing(finding)}" for finding in supplier.findings]
    return [*clauses, f"claim {supplier.claim}"] if supplier.claim else clauses


def _standing(finding: Finding) -> str:
    if finding.overbilled is not None:
        return f"over {finding.overbilled:.2f}" if finding.overbilled else "cleared"
    if billed := finding.billed:
        return f"billed {billed.day} {billed.order} {billed.sku} {billed.quantity} at {billed.unit_price}"
    return "unread"


def recall(month: str, earlier: str) -> Notes:
    notes = Notes(month)
    latest = earlier.rpartition(HEADING)[2]
    heading = re.match(r": (\d+) suppliers, export (ev_\w+)?", latest)
    if not heading:
        return notes
    notes.supplier_count, notes.export = int(heading[1]), heading[2]
    block = latest.partition("\n\n")[0]
    for name, clauses, error in re.findall(
        r"^- (.+?): (.*)(?:\n  Its EDI match failed with (.*))?", block, re.MULTILINE
    ):
        supplier = notes.suppliers[name] = Supplier(name, edi_error=error or None)
        for clause in clauses.split("; "):
            _recall_clause(supplier, clause)
    return notes


def _recall_clause(supplier: Supplier, clause: str) -> None:
    """A clause that was cut short is forgotten."""
    if found := re.fullmatch(rf"posted ({_AMOUNT})", clause):
        supplier.posted = Decimal(found[1])
    elif found := re.fullmatch(rf"unmatched ({_AMOUNT})", clause):
        supplier.unmatched = Decimal(found[1])
    elif found := re.fullmatch(r"(\d+) flagged", clause):
        supplier.exceptions = int(found[1])
    elif found := re.fullmatch(r"log (ev_\w+)", clause):
        supplier.log = found[1]
    elif found := re.fullmatch(r"claim ([\w-]+)", clause):
        supplier.claim = found[1]
    elif found := re.fullmatch(rf"(\S+) (\w+) (?:cleared|over ({_AMOUNT}))", clause):
        supplier.findings.append(Finding(found[1], found[2], overbilled=Decimal(found[3] or 0)))
    elif found := re.fullmatch(rf"(\S+) (\w+) (?:unread|billed (\S+) (\S+) (\S+) (\d+) at ({_AMOUNT}))", clause):
        billed = Billed(found[3], found[4], found[5], int(found[6]), Decimal(found[7])) if found[3] else None
        supplier.findings.append(Finding(found[1], found[2], billed))
