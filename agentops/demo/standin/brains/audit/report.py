"""The audit's final report."""

from agentops.demo.standin.brains.audit.notes import Notes, Supplier

_CAUSES = {"price": "Above the contract price", "quantity": "Not all delivered", "duplicate": "Already paid"}
_CLEARANCES = {"price": "the contract allows the price", "quantity": "the full quantity was delivered"}


def report(notes: Notes, obstacle: str | None = None) -> str:
    suppliers = [supplier for supplier in notes.suppliers.values() if supplier.is_checked]
    findings = [(supplier.name, finding) for supplier in suppliers for finding in supplier.findings.values()]
    confirmed = sorted((pair for pair in findings if pair[1].overbilled), key=lambda pair: -(pair[1].overbilled or 0))
    cleared = [pair for pair in findings if not pair[1].overbilled]
    blocks = [f"# Invoice audit, {notes.month}"]
    if obstacle:
        blocks.append(f"**The audit is incomplete.** {obstacle}")
    if suppliers:
        blocks += [
            f"**EUR {sum(supplier.overbilled for supplier in suppliers):,.2f} was overbilled**, of "
            f"EUR {sum(supplier.posted or 0 for supplier in suppliers):,.2f} invoiced by {len(suppliers)} suppliers. "
            f"Of {len(findings)} flagged lines, {len(confirmed)} were overbilled and {len(cleared)} were correct.",
            "## By supplier",
            "| Supplier | Invoiced | Flagged | Overbilled | Credit note |\n|---|--:|--:|--:|---|\n"
            + "\n".join(map(_supplier_row, suppliers)),
        ]
    if confirmed:
        rows = (
            f"| {f.line} | {name} | {_CAUSES.get(f.check, f.check)} | {f.overbilled:,.2f} |" for name, f in confirmed
        )
        blocks += [
            "## Overbilled lines",
            "| Line | Supplier | Cause | Overbilled |\n|---|---|---|--:|\n" + "\n".join(rows),
        ]
    if cleared:
        items = (f"- {f.line} ({name}): {_CLEARANCES.get(f.check, 'it is payable in full')}." for name, f in cleared)
        blocks += ["## Cleared", "\n".join(items)]
    if suppliers:
        blocks += ["## Notes", "\n".join(f"- {remark}" for remark in _remarks(suppliers))]
    return "\n\n".join(blocks)


def _supplier_row(supplier: Supplier) -> str:
    return (
        f"| {supplier.name} | {supplier.posted or 0:,.2f} | {supplier.exceptions} "
        f"| {supplier.overbilled:,.2f} | {supplier.claim or 'none'} |"
    )


def _remarks(suppliers: list[Supplier]) -> list[str]:
    gaps = [f"{s.name}: the ledger and the match differ by {s.unmatched:,.2f}." for s in suppliers if s.unmatched]
    feeds = [
        f"{s.name} was matched from scans, as its EDI feed failed: `{s.edi_error}`."
        + (f" Tell {s.edi_contact}." if s.edi_contact else "")
        for s in suppliers
        if s.edi_error
    ]
    return [
        *(gaps or ["Each supplier's matched total equals the ledger's."]),
        *feeds,
        "The data is generated and the credit note requests are simulated: nothing was sent.",
    ]
