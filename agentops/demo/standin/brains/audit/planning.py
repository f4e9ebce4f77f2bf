"""The agent's instructions as code: the first thing that the notes do not yet show as done."""

from agentops.demo.standin.answers import Call
from agentops.demo.standin.brains.audit.notes import Finding, Notes, Supplier

Plan = tuple[str, list[Call]]  # The reasoning, and the calls.


def next_calls(notes: Notes) -> Plan | None:
    if len(notes.suppliers) != notes.supplier_count:
        calls = [Call("list_suppliers", {"month": notes.month})]
        if notes.export or notes.whole_export:
            return "I no longer have the whole list of suppliers.", calls
        calls.append(Call("export_invoice_lines", {"month": notes.month}))
        return "I need the suppliers and the invoice lines. Neither depends on the other, so I fetch both.", calls
    return next(filter(None, (_for_supplier(notes, supplier) for supplier in notes.suppliers.values())), None)


def _for_supplier(notes: Notes, supplier: Supplier) -> Plan | None:
    whose = {"supplier": supplier.name, "month": notes.month}
    if supplier.posted is None:
        reasoning = f"On to {supplier.name}. The ledger's total will show whether the match covers everything."
        return reasoning, [Call("get_supplier_account", whose)]
    for finding in supplier.findings:
        if finding.overbilled is None:
            return _for_finding(notes, finding)
    if not supplier.is_checked and supplier.log:
        number = len(supplier.findings) + 1
        reasoning = f"Exception {number} of {supplier.exceptions} is in the part of the log that I was not shown."
        return reasoning, [Call("read_evidence", {"ref": supplier.log, "find": f"exception={number}"})]
    if not supplier.is_checked and supplier.edi_error:
        reasoning = "The same feed would fail the same way. The scans hold the same invoices, so I match from those."
        return reasoning, [Call("match_invoices", whose | {"source": "scans"})]
    if not supplier.is_checked:
        return f"The ledger has {supplier.posted:,.2f} posted. Now the match.", [Call("match_invoices", whose)]
    if supplier.overbilled and not supplier.claim:
        lines = [finding.line for finding in supplier.findings if finding.overbilled]
        reasoning = (
            f"{supplier.name} is fully checked and overbilled {supplier.overbilled:,.2f}. One request covers it."
        )
        return reasoning, [
            Call("request_credit_note", {**whose, "amount": f"{supplier.overbilled:.2f}", "lines": lines})
        ]
    return None


def _for_finding(notes: Notes, finding: Finding) -> Plan:
    if billed := finding.billed:
        reasoning = (
            f"{finding.line} bills {billed.quantity} of {billed.sku} at {billed.unit_price}. "
            "The matcher's data can be stale, so I check the deliveries and the contract."
        )
        return reasoning, [
            Call("get_deliveries", {"order": billed.order}),
            Call("get_contract_price", {"sku": billed.sku, "day": billed.day}),
        ]
    if notes.export:
        reasoning = f"{finding.line} failed the {finding.check} check. The export has what was billed."
        return reasoning, [Call("read_evidence", {"ref": notes.export, "find": finding.line})]
    return "The export is no longer in view.", [Call("export_invoice_lines", {"month": notes.month})]
