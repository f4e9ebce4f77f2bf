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
    log: str | None = None
    exceptions: int | None = None
    findings: list[Finding] = field(default_factory=list)
    claim: str | None = None

    @property
    def overbilled(self) -> Decimal:
        return sum((finding.overbilled for finding in self.findings if finding.overbilled), Decimal(0))

    @property
    def is_checked(self) -> bool:
        return sum(finding.overbilled is not None for finding in self.findings) == self.exceptions


@dataclass
class Notes:
    month: str
    supplier_count: int | None = None
    suppliers: dict[str, Supplier] = field(default_factory=dict)
    export: str | None = None  # Its reference.
    whole_export: str = ""  # Its text, under a policy that shows results whole.
    news: str = ""  # What the latest step showed.

    @property
    def open_findings(self) -> list[Finding]:
        findings = (finding for supplier in self.suppliers.values() for finding in supplier.findings)
        return [finding for finding in findings if finding.overbilled is None]
