"""What the script can claim about each metric, in the order that it tries them. Each rests on rows in view."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from agentops.demo.standin.answers import Call, Json
from agentops.demo.standin.brains.review import measures
from agentops.demo.standin.brains.review.desk import Desk
from agentops.demo.standin.brains.review.measures import moved, percent
from agentops.demo.standin.brains.review.tables import Row, rows_in

CUSTOMER = re.compile(r"([A-Z][a-z]+ [A-Z][a-z]+) \((C-\d+)\)")


@dataclass
class Draft:
    claim: str = ""
    explanation: str = ""
    confidence: str = "high"
    figures: list[Json] = field(default_factory=list)
    citations: list[Json] = field(default_factory=list)

    def read(self, name: str, row: Row, column: str, unit: str = "") -> Decimal:
        self._add(name, row[column], unit, ref=row.ref, quote=row.line)
        return row[column]

    def compute(self, name: str, value: Decimal, unit: str, formula: str) -> Decimal:
        self._add(name, value, unit, formula=formula)
        return value

    def _add(self, name: str, value: Decimal, unit: str, **source: str) -> None:
        number = int(value) if value == int(value) else float(value)
        self.figures.append({"name": name, "value": number, **({"unit": unit} if unit else {}), **source})


@dataclass(frozen=True)
class Theory:
    metric: str
    # Words that only this theory's claims have, by which a rejected claim is traced to it.
    mark: str
    differs: str
    draft: Callable[[Desk], Draft | None]


def _retention(desk: Desk, rows: list[Row]) -> tuple[Draft, Decimal]:
    """The start of each claim on retention, and its change in points."""
    draft, instructions, values = Draft(), desk.conversation.instructions, []
    is_constant = measures.is_at_constant_currency(instructions)
    for row, end in ((rows[-1], ""), (rows[-2], "_before")):
        for name, column in (("opening", "opening_mrr"), ("closing", "closing_mrr"), ("new", "new_business")):
            draft.read(name + end, row, column, "$")
        if is_constant:
            draft.read(f"fx{end}", row, "currency_effect", "$")
        formula = f"(closing{end} - new{end}{f' - fx{end}' * is_constant}) / opening{end} * 100"
        values.append(draft.compute(f"nrr{end}", measures.retention(row, instructions), "%", formula))
    draft.claim = f"Net revenue retention{' at constant currency' * is_constant} {moved(values[0], values[1], '%')}"
    return draft, values[0] - values[1]


def _currency(desk: Desk) -> Draft | None:
    """The mistake of the story: two things fell in the same month, and the size of the effect is never checked."""
    if any(CURRENCY.mark in claim for claim in desk.case.prior_rejected):
        return None
    rows, rates = desk.totals("revenue", "opening_mrr"), desk.totals("revenue", "eur_usd")
    if not (rows and rates) or measures.is_at_constant_currency(desk.conversation.instructions):
        return None
    draft, change = _retention(desk, rows)
    euro, before = draft.read("euro", rates[-1], "eur_usd"), draft.read("euro_before", rates[-2], "eur_usd")
    if change >= 0 or euro >= before:
        return None
    draft.claim += " because of currency movement."
    draft.explanation = f"The euro {moved(euro, before)} dollars, which lowers the value of contracts billed in euros."
    draft.confidence = "medium"
    return draft


def _customers(desk: Desk) -> Draft | None:
    if not (rows := desk.totals("revenue", "opening_mrr")):
        return None
    why = "Finance can say which customers moved MRR, and the CRM why."
    ranking, changes = desk.answers(why, desk.query("largest_losses"), desk.query("contract_changes"))
    if len(losses := rows_in([ranking], "loss_usd")[:2]) < 2:
        return None
    ids, pages = [loss.cells["customer"] for loss in losses], [changes]
    if not rows_in(pages, "reason") and changes.reference and desk.offers("read_evidence"):
        finds = [Call("read_evidence", {"ref": changes.reference, "find": customer}) for customer in ids]
        pages += desk.answers("The CRM's table is shown in part, so I look up both customers in it.", *finds)
    contracts = [row for one in ids for row in rows_in(pages, "reason") if row.cells["customer"] == one]

    draft, change = _retention(desk, rows)
    lost = sum(draft.read(f"loss_{n}", loss, "loss_usd", "$") for n, loss in enumerate(losses, 1))
    both = draft.compute("both", Decimal(lost), "$", "loss_1 + loss_2")
    total = draft.read("downgrades", rows[-1], "downgrades", "$") + draft.read("churn", rows[-1], "churn", "$")
    draft.compute("other_losses", total - both, "$", "downgrades + churn - both")
    share = draft.compute("share", percent(both, total), "%", "both / (downgrades + churn) * 100")
    currency = draft.read("currency", rows[-1], "currency_effect", "$")
    named = " and ".join(f"{loss.cells['name']} ({loss.cells['customer']})" for loss in losses)
    kinds = [(row.cells["segment"], row.cells["change"]) for row in contracts]
    if change < 0 and share > 50 and kinds == [("Enterprise", "downgrade")] * 2:
        draft.claim += f" because of two enterprise downgrades: {named} took ${-both:,} off MRR."
    else:
        draft.claim += f". The largest losses, {named}, took ${-both:,} off MRR."
    draft.claim += f" Currency {'added' if currency > 0 else 'took'} ${abs(currency):,}."
    reasons = [f'For {row.cells["name"]} the CRM says: "{row.cells["reason"]}".' for row in contracts]
    draft.explanation = " ".join([f"The two are {share}% of all MRR lost to downgrades and churn.", *reasons])
    draft.citations = [{"ref": row.ref, "quote": row.line} for row in contracts]
    return draft


def _retention_alone(desk: Desk) -> Draft | None:
    if not (rows := desk.totals("revenue", "opening_mrr")):
        return None
    draft, _ = _retention(desk, rows)
    draft.claim += ". Its cause is not established."
    draft.explanation, draft.confidence = "The script has no other explanation to offer.", "low"
    return draft


def _revenue(desk: Desk) -> Draft | None:
    if not (rows := desk.totals("revenue", "opening_mrr")):
        return None
    draft = Draft(explanation="The closing balances of the revenue bridge.")
    values = [draft.read(f"mrr_{row.cells['month'].replace('-', '_')}", row, "closing_mrr", "$") for row in rows]
    new = draft.read("new_business", rows[-1], "new_business", "$")
    draft.claim = f"MRR closed at ${values[-1]:,}, against ${values[-2]:,}, with ${new:,} of new business."
    return draft


def _support(desk: Desk) -> Draft | None:
    if not (rows := desk.totals("support", "urgent")):
        return None
    draft = Draft(explanation="The help desk's monthly totals, for all customers.")
    now = draft.read("hours", rows[-1], "median_response_hours")
    before = draft.read("hours_before", rows[-2], "median_response_hours")
    tickets, urgent = draft.read("tickets", rows[-1], "tickets"), draft.read("urgent", rows[-1], "urgent")
    draft.claim = (
        f"The median first response {moved(now, before, ' hours')}, on {tickets} tickets, {urgent} of them urgent."
    )
    return draft


def _seats(draft: Draft, row: Row, end: str) -> Decimal:
    draft.read(f"active{end}", row, "active_seats")
    draft.read(f"licensed{end}", row, "licensed_seats")
    return draft.compute(f"usage{end}", measures.seat_usage(row), "%", f"active{end} / licensed{end} * 100")


def _usage(desk: Desk) -> Draft | None:
    if not (rows := desk.totals("usage", "active_seats")):
        return None
    draft = Draft(explanation="The warehouse's monthly totals, for all customers.")
    now, before = _seats(draft, rows[-1], ""), _seats(draft, rows[-2], "_before")
    draft.claim = f"Seat usage {moved(now, before, '%')}, with {rows[-1]['active_seats']:,} seats active."
    return draft


def _accounts(desk: Desk) -> Draft | None:
    """Last month's customers as they are now, or else this month's in the months before their loss."""
    case, retention = desk.case, desk.case.standing("nrr")
    followed = CUSTOMER.findall(case.prior_accepted.get("nrr", ""))
    if not (named := followed or CUSTOMER.findall(retention.claim if retention else "")):
        return None
    calls = [desk.query(tool, customer=one) for _, one in named for tool in ("usage_summary", "ticket_summary")]
    answers = desk.answers("The warehouse and the help desk each have these customers' own months.", *calls)
    now, then = (-1, -2) if followed else (-2, -5)
    draft, sentences = Draft(explanation="Each customer's own rows in the warehouse and the help desk."), []
    for n, (name, customer) in enumerate(named, 1):
        seats, tickets = (rows_in(answers[2 * n - 2 : 2 * n], column) for column in ("active_seats", "urgent"))
        if min(len(seats), len(tickets)) < -then or not (seats[now]["accounts"] and seats[then]["accounts"]):
            return None
        usage = moved(_seats(draft, seats[now], f"_{n}"), _seats(draft, seats[then], f"_{n}_before"), "%")
        opened = draft.read(f"tickets_{n}", tickets[now], "tickets")
        before = draft.read(f"tickets_{n}_before", tickets[then], "tickets")
        sentences.append(f"At {name} ({customer}), usage {usage} and tickets {moved(opened, before)}.")
    lead = f"Following up the accepted review of {case.prior_period}" if followed else "Before the losses"
    months = f"{seats[now].cells['month']} is set against {seats[then].cells['month']}"
    draft.claim = " ".join([f"{lead}, {months}.", *sentences])
    return draft


_SAME_ROWS = "It is worked out afresh from this month's rows; a script cannot weigh the reviewer's reason."
CURRENCY = Theory("nrr", "because of currency movement", _SAME_ROWS, _currency)
ACCOUNTS = Theory("account_health", "is set against", _SAME_ROWS, _accounts)
THEORIES = (
    CURRENCY,
    Theory(
        "nrr", "off MRR", "It measures the currency effect, and names customers from finance and the CRM.", _customers
    ),
    Theory("nrr", "cause is not established", "It gives the figure, and no cause.", _retention_alone),
    Theory("mrr", "MRR closed at", _SAME_ROWS, _revenue),
    Theory("first_response", "median first response", _SAME_ROWS, _support),
    Theory("seat_usage", "seats active", _SAME_ROWS, _usage),
    ACCOUNTS,
)
