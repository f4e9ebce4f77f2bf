"""What the report says on the strength of one finding, by section. It uses only that finding's claim and figures."""

import re
from decimal import Decimal

from agentops.demo.standin.brains.review.case import Finding
from agentops.demo.standin.brains.review.theories import CUSTOMER

SUMMARY, KEY_FIGURES = "Summary", "Key figures"
TITLES = {
    "nrr": "Retention",
    "mrr": "Revenue",
    "first_response": "Support",
    "seat_usage": "Usage",
    "account_health": "Accounts",
}
# The label, the figure and the form of each metric's row.
_ROWS = {
    "nrr": ("Net revenue retention", "nrr", "{:.1f}%"),
    "first_response": ("Median first response", "hours", "{:.1f} hours"),
    "seat_usage": ("Seat usage", "usage", "{:.1f}%"),
}


def statement(finding: Finding) -> str:
    # A reviewer's words must not become a citation, a heading or a code fence.
    claim = " ".join(re.sub(r"[\[\]`~#]", "", finding.claim).split()).rstrip(".")
    return f"{claim}{' (as corrected by a reviewer)' * (finding.status == 'corrected')} [{finding.name}]."


def passages(finding: Finding) -> dict[str, str]:
    figures, cite, title = finding.figures, f"[{finding.name}]", TITLES[finding.metric]
    said = {title: statement(finding)}
    if finding.metric in _ROWS:
        label, name, form = _ROWS[finding.metric]
        if name in figures:
            said[KEY_FIGURES] = (
                f"| {label} | {form.format(figures[name])} | {form.format(figures[name + '_before'])} | {cite} |"
            )
    if finding.metric == "nrr":
        said |= {SUMMARY: f"- {said[title]}", title: _retention(finding) or said[title]}
    if months := {name[4:].replace("_", "-"): value for name, value in figures.items() if name.startswith("mrr_")}:
        *_, before, now = months.values()
        said[SUMMARY] = f"- {said[title]}"
        said[KEY_FIGURES] = f"| Monthly recurring revenue | ${now:,} | ${before:,} | {cite} |"
        said[title] = _chart("line MRR at the month's end, in USD", months, cite)
    return said


def _retention(finding: Finding) -> str:
    figures, cite = finding.figures, f"[{finding.name}]"
    if finding.status == "corrected":
        return ""
    if "euro" in figures:
        slip = f"The euro slipped from {figures['euro_before']} to {figures['euro']} dollars"
        return (
            f"{slip}, so contracts billed in euros are worth less, and retention fell to {figures['nrr']:.1f}% {cite}."
        )
    if len(names := [name for name, _ in CUSTOMER.findall(finding.claim)]) != 2 or "share" not in figures:
        return ""
    losses = {
        names[0]: -figures["loss_1"],
        names[1]: -figures["loss_2"],
        "All other customers": -figures["other_losses"],
    }
    losses |= {"Currency": -figures["currency"]} if figures["currency"] < 0 else {}
    return (
        f"{names[0]} lowered its MRR by ${losses[names[0]]:,} and {names[1]} by ${losses[names[1]]:,}. Together they"
        f" are {figures['share']:.1f}% of all that was lost to downgrades and churn {cite}.\n\n"
        + _chart("bar What lowered MRR, in USD", losses, cite)
    )


def _chart(heading: str, values: dict[str, Decimal], cite: str) -> str:
    return "\n".join(["```chart", heading, *(f"{label}: {value:,} {cite}" for label, value in values.items()), "```"])
