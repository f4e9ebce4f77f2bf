"""What the script keeps with the built-in tools, and how it reads that back after a compaction."""

import re

from agentops.demo.standin.answers import Call, Json
from agentops.demo.standin.brains.audit.clauses import entry, read_entry
from agentops.demo.standin.brains.audit.notes import Notes, Supplier
from agentops.demo.standin.brains.conversation import leading_object, one_line

_COLLECTED = "Listed the suppliers"


def milestone(notes: Notes) -> Call:
    suppliers = notes.suppliers.values()
    arguments: Json = {
        "done": [entry(supplier) for supplier in suppliers if supplier.is_finished and not supplier.in_milestone],
        "remaining": [entry(supplier) for supplier in suppliers if not supplier.is_finished],
    }
    if not notes.is_auditing:
        arguments |= {"done": [collected(notes)], "phase": "audit"}
    return Call("milestone", arguments)


def collected(notes: Notes) -> str:
    register, export = (f" ({ref})" if ref else "" for ref in (notes.register, notes.export))
    return f"{_COLLECTED}{register} and exported the invoice lines{export}"


def why_not(supplier: Supplier) -> Call:
    contact = f" Its contact is {supplier.edi_contact}." if supplier.edi_contact else ""
    text = f"Do not match {supplier.name} from EDI: its feed cannot be parsed, so use the scans.{contact}"
    return Call("note", {"kind": "why_not", "text": text})


def read_milestone(notes: Notes, recorded: Json) -> None:
    notes.is_auditing = True
    for text in recorded.get("done", ()):
        if found := re.match(rf"{_COLLECTED}(?: \((ev_\w+)\))?", text):
            notes.register = found[1]
        else:
            read_entry(notes, text).in_milestone = True
    for text in recorded.get("remaining", ()):
        read_entry(notes, text)


def read_earlier_milestones(notes: Notes, text: str) -> None:
    for done in re.findall(r"by step \d+: (\[.*\])$", text, re.MULTILINE):
        read_milestone(notes, leading_object(f'{{"done": {done}}}'))


def read_why_nots(notes: Notes, text: str) -> None:
    for name, contact in re.findall(r"Do not match (.+?) from EDI: .*?scans\.(?: Its contact is (\S+)\.)?", text):
        supplier = notes.supplier(name)
        supplier.has_why_not, supplier.edi_contact = True, contact or None


def read_state(notes: Notes, state: str) -> None:
    read_earlier_milestones(notes, state)
    if latest := leading_object(state.partition("Your latest milestone:\n")[2]):
        read_milestone(notes, latest)
    notes.lacks_milestones = 'read_ledger("milestones")' in state
    read_why_nots(notes, state)
    for tool, arguments, outcome in re.findall(r"^- step \d+ (\w+) (\{.*?\}) -> (.*)", state, re.MULTILINE):
        asked = leading_object(arguments)
        if (supplier := notes.suppliers.get(asked.get("supplier", ""))) is None:
            continue
        if tool == "request_credit_note":
            supplier.claim = claim_number(outcome)
        elif tool == "match_invoices" and asked.get("source") != "scans":
            supplier.edi_error = one_line(outcome, 160)


def claim_number(outcome: str) -> str:
    number = re.search(r"CR-\d+", outcome)
    return number[0] if number else "failed"
