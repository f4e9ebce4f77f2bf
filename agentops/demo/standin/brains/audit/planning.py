"""The agent's instructions as code: the first thing that the notes do not yet show as done."""

from agentops.demo.standin.answers import Call
from agentops.demo.standin.brains.audit import keeping
from agentops.demo.standin.brains.audit.notes import Finding, Notes, Supplier
from agentops.demo.standin.brains.conversation import Conversation

Plan = tuple[str, list[Call]]  # The reasoning, and the calls.
SUPPLIERS_A_STAGE = 3


def next_calls(notes: Notes, conversation: Conversation) -> Plan | None:
    if not notes.is_auditing:
        return _collect(notes)
    supplier = next((supplier for supplier in notes.suppliers.values() if not supplier.is_finished), None)
    if supplier is None:
        lookup = Call("read_ledger", {"topic": "milestones"})
        return ("The report needs my first milestones too.", [lookup]) if notes.lacks_milestones else None
    reasoning, calls = _for_supplier(notes, supplier, conversation)
    # A milestone shares a reply with the next piece of work, which saves a request.
    if conversation.was_warned:
        why = "Older steps are about to leave, so I first record where I stand."
    elif sum(other.is_finished and not other.in_milestone for other in notes.suppliers.values()) >= SUPPLIERS_A_STAGE:
        why = "That ends a stage, so I record its figures."
    else:
        return reasoning, calls
    return f"{why} {reasoning}", [keeping.milestone(notes), *calls]


def _collect(notes: Notes) -> Plan:
    if not (notes.suppliers and (notes.export or notes.whole_export)):
        calls = [Call("list_suppliers", {"month": notes.month}), Call("export_invoice_lines", {"month": notes.month})]
        return "I need the suppliers and the invoice lines. Neither depends on the other, so I fetch both.", calls
    if notes.whole_export:
        return "I have both, so the audit can begin.", [keeping.milestone(notes)]
    pin = Call("note", {"kind": "pin", "ref": notes.export, "text": notes.export_header})
    return "I will see the export a row at a time, so I pin its column names.", [pin, keeping.milestone(notes)]


def _for_supplier(notes: Notes, supplier: Supplier, conversation: Conversation) -> Plan:
    whose = {"supplier": supplier.name, "month": notes.month}
    if supplier.posted is None:
        reasoning = f"On to {supplier.name}. The ledger's total will show whether the match covers everything."
        return reasoning, [Call("get_supplier_account", whose)]
    for finding in supplier.findings.values():
        if finding.overbilled is None:
            return _for_finding(finding)
    if supplier.is_checked:
        lines = [finding.line for finding in supplier.findings.values() if finding.overbilled]
        claim = Call("request_credit_note", {**whose, "amount": f"{supplier.overbilled:.2f}", "lines": lines})
        return f"{supplier.name} is checked and overbilled {supplier.overbilled:,.2f}. One request covers it.", [claim]
    if supplier.log:
        reads = [Call("read_evidence", {"ref": supplier.log, "lines": number}) for number in supplier.log_lines]
        return "What was flagged is in the part of the log that I was not shown. Its last line says where.", reads
    if supplier.edi_error:
        return _after_edi_failure(notes, supplier, conversation)
    return f"The ledger has {supplier.posted:,.2f} posted. Now the match.", [Call("match_invoices", whose)]


def _after_edi_failure(notes: Notes, supplier: Supplier, conversation: Conversation) -> Plan:
    scans = Call("match_invoices", {"supplier": supplier.name, "month": notes.month, "source": "scans"})
    if supplier.has_why_not or "note" not in conversation.tools:
        return "The same feed would fail the same way, so I match from the scans.", [scans]
    if not supplier.edi_contact and not any(outcome.tool == "load_guide" for outcome in conversation.outcomes):
        return "There is a guide for this.", [Call("load_guide", {"name": "edi_failure"})]
    if not supplier.edi_contact and notes.register:
        path = f"suppliers[{list(notes.suppliers).index(supplier.name)}]"
        lookup = Call("read_evidence", {"ref": notes.register, "path": path})
        return "The guide asks for the supplier's contact, which is in the list that I already have.", [lookup]
    return "I note why not to try that feed again, and match from the scans.", [keeping.why_not(supplier), scans]


def _for_finding(finding: Finding) -> Plan:
    if billed := finding.billed:
        reasoning = (
            f"{finding.line} bills {billed.quantity} of {billed.sku} at {billed.unit_price}. "
            "The matcher's data can be stale, so I check the deliveries and the contract."
        )
        return reasoning, [
            Call("get_deliveries", {"order": billed.order}),
            Call("get_contract_price", {"sku": billed.sku, "day": billed.day}),
        ]
    reasoning = f"{finding.line} failed the {finding.check} check. The export has what was billed."
    return reasoning, [Call("search", {"query": finding.line})]
