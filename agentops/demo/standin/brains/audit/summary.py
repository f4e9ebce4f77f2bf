"""A summary of the steps in view and of nothing before them, and how it is read back."""

import re

from agentops.demo.standin.brains.audit.clauses import clauses, entry, read_entry
from agentops.demo.standin.brains.audit.keeping import collected
from agentops.demo.standin.brains.audit.notes import Notes

HEADING = "In these steps of the audit:"


def write(before: Notes, after: Notes) -> str:
    lines = [f"{collected(after)}."] if after.is_auditing and not before.is_auditing else []
    for name, supplier in after.suppliers.items():
        known = before.supplier(name)
        if (line := entry(supplier, leaving_out=clauses(known))) != name:
            lines.append(f"- {line}")
        if supplier.edi_error and not known.edi_error:
            lines.append(f"  The EDI match of {name} failed with {supplier.edi_error}")
    return "\n".join([HEADING, *(lines or ["Nothing was settled."])])


def read_summaries(notes: Notes, earlier: str) -> None:
    for summary in earlier.split(HEADING)[1:]:
        for line in re.findall(r"^- (.+)", summary.partition("\n\n")[0], re.MULTILINE):
            if line.partition(": ")[0] in notes.suppliers:
                read_entry(notes, line)
