"""What the script knows about the audit. It is rebuilt from each request."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple


class Billed(NamedTuple):
    day: str
    order: str
    sku: str
    quantity: int
    unit_price: Decimal


@dataclass
class Finding:
    line: str
    check: str  # Which of the matcher's checks flagged it.
    billed: Billed | None = None
    overbilled: Decimal | None = None  # Zero once cleared.


@dataclass
class Supplier:
    name: str
    posted: Decimal | None = None
    unmatched: Decimal = Decimal(0)  # Posted, less the matcher's total.
    edi_error: str | None = None
    edi_contact: str | None = None
    log: str | None = None
    log_lines: list[str] = field(default_factory=list)  # Where the exceptions are.
    exceptions: int | None = None
    findings: dict[str, Finding] = field(default_factory=dict)
    claim: str | None = None
    has_why_not: bool = False
    in_milestone: bool = False  # As done.

    @property
    def overbilled(self) -> Decimal:
        return sum((finding.overbilled for finding in self.findings.values() if finding.overbilled), Decimal(0))

    @property
    def is_checked(self) -> bool:
        settled = sum(finding.overbilled is not None for finding in self.findings.values())
        return self.posted is not None and settled == self.exceptions

    @property
    def is_finished(self) -> bool:
        return self.is_checked and (not self.overbilled or self.claim is not None)

    def finding(self, line: str, check: str) -> Finding:
        return self.findings.setdefault(line, Finding(line, check))


@dataclass
class Notes:
    month: str
    suppliers: dict[str, Supplier] = field(default_factory=dict)
    register: str | None = None  # The reference of the list of suppliers.
    export: str | None = None
    export_header: str = ""
    whole_export: str = ""  # Its text, under a policy that shows results whole.
    is_auditing: bool = False  # The phase has been entered.
    lacks_milestones: bool = False  # The oldest gave way to a count.
    news: str = ""  # What the latest step showed.

    @property
    def open_findings(self) -> list[Finding]:
        findings = (finding for supplier in self.suppliers.values() for finding in supplier.findings.values())
        return [finding for finding in findings if finding.overbilled is None]

    def supplier(self, name: str) -> Supplier:
        return self.suppliers.setdefault(name, Supplier(name))
