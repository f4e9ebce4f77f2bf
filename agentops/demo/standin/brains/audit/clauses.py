"""What is known of a supplier as one line of a milestone or a summary, and back."""

import re
from collections.abc import Sequence
from decimal import Decimal

from agentops.demo.standin.brains.audit.notes import Billed, Finding, Notes, Supplier

_AMOUNT = r"-?\d+\.\d\d"


def entry(supplier: Supplier, leaving_out: Sequence[str] = ()) -> str:
    said = "; ".join(clause for clause in clauses(supplier) if clause not in leaving_out)
    return f"{supplier.name}: {said}" if said else supplier.name


def clauses(supplier: Supplier) -> list[str]:
    said = [] if supplier.posted is None else [f"posted {supplier.posted:.2f}"]
    if supplier.unmatched:
        said.append(f"unmatched {supplier.unmatched:.2f}")
    if supplier.exceptions is not None:
        said.append(f"{supplier.exceptions} flagged")
    if supplier.log and len(supplier.findings) < len(supplier.log_lines):
        said.append(f"see {supplier.log} lines {', '.join(supplier.log_lines)}")
    said += [f"{finding.line} ({finding.check}) {_standing(finding)}" for finding in supplier.findings.values()]
    return [*said, f"credit note {supplier.claim}"] if supplier.claim else said


def _standing(finding: Finding) -> str:
    if finding.overbilled is not None:
        return f"overbilled {finding.overbilled:.2f}" if finding.overbilled else "cleared"
    if billed := finding.billed:
        return f"to check, billed {billed.day} on {billed.order}, {billed.quantity} {billed.sku} at {billed.unit_price}"
    return "to look up"


def read_entry(notes: Notes, text: str) -> Supplier:
    """It only adds to what is known, so entries can be read in any order. A clause cut short is forgotten."""
    name, _, said = text.partition(": ")
    supplier = notes.supplier(name)
    for clause in said.split("; "):
        if found := re.fullmatch(rf"posted ({_AMOUNT})", clause):
            supplier.posted = Decimal(found[1])
        elif found := re.fullmatch(rf"unmatched ({_AMOUNT})", clause):
            supplier.unmatched = Decimal(found[1])
        elif found := re.fullmatch(r"(\d+) flagged", clause):
            supplier.exceptions = int(found[1])
        elif found := re.fullmatch(r"see (ev_\w+) lines ([\d, ]+)", clause):
            supplier.log, supplier.log_lines = found[1], found[2].split(", ")
        elif found := re.fullmatch(r"credit note ([\w-]+)", clause):
            supplier.claim = found[1]
        elif found := re.fullmatch(r"(\S+) \((\w+)\) (.+)", clause):
            _read_standing(supplier.finding(found[1], found[2]), found[3])
    return supplier


def _read_standing(finding: Finding, standing: str) -> None:
    if found := re.fullmatch(rf"cleared|overbilled ({_AMOUNT})", standing):
        finding.overbilled = Decimal(found[1] or 0)
    elif found := re.fullmatch(rf"to check, billed (\S+) on (\S+), (\d+) (\S+) at ({_AMOUNT})", standing):
        finding.billed = Billed(found[1], found[2], found[4], int(found[3]), Decimal(found[5]))
