"""A subtask: get the totals, check them against the listing, and hand in the change."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from agentops.demo.standin.answers import Answer, Call
from agentops.demo.standin.brains.conversation import Conversation
from agentops.demo.standin.brains.review import measures
from agentops.demo.standin.brains.review.tables import Row, row_count, rows_in


@dataclass(frozen=True)
class Source:
    metric: str
    title: str
    unit: str
    value: Callable[[Row, str], Decimal]
    totals: str
    listing: str
    # The column of the totals that says how many rows the listing has.
    count: str
    context: tuple[str, ...] = ()


SOURCES = {
    "revenue": Source(
        "nrr",
        "net revenue retention",
        "%",
        measures.retention,
        "revenue_bridge",
        "subscriptions",
        "customers",
        ("exchange_rates",),
    ),
    "support": Source(
        "first_response",
        "first response time",
        " hours",
        lambda row, _: row["median_response_hours"],
        "ticket_summary",
        "tickets",
        "tickets",
    ),
    "usage": Source(
        "seat_usage",
        "seat usage",
        "%",
        lambda row, _: measures.seat_usage(row),
        "usage_summary",
        "usage_by_customer",
        "accounts",
    ),
}


def next_step(conversation: Conversation) -> Answer:
    source = next(source for source in SOURCES.values() if source.totals in conversation.tools)
    month, seen = conversation.inputs.get("month"), {outcome.tool: outcome for outcome in conversation.outcomes}
    small = (source.totals, *source.context)
    if missing := [tool for tool in (*small, source.listing) if tool not in seen]:
        calls = [Call(tool, {"month": month}) for tool in missing]
        return Answer("", "I need the monthly totals, and the listing to check them against.", calls)
    rows = rows_in([seen[source.totals]], source.count)
    if len(rows) < 2 or "submit_result" in seen:
        return Answer(f"I have no result to hand in: {seen.get('submit_result', seen[source.totals]).text[:200]}")
    before, now = (source.value(row, conversation.instructions) for row in rows[-2:])
    listed = row_count(seen[source.listing])
    issues = [] if listed == rows[-1][source.count] else [f"The totals could not be matched to {source.listing}."]
    explanation = f"{source.title.capitalize()} {measures.moved(now, before, source.unit)}."
    explanation += "" if issues else f" The listing has {listed} rows, as the totals say."
    if not measures.is_followed(conversation.instructions, source.metric):
        issues.append("A scripted stand-in cannot follow the corrected definition, so it used the first.")
    result = {
        "metric": source.metric,
        "period": month,
        "current_value": float(now),
        "comparison_value": float(before),
        "explanation": explanation,
        "confidence": "low" if issues else "high",
        "source_refs": [ref for tool in small if (ref := seen[tool].reference)],
        "unresolved_issues": issues,
        "requested_decisions": [],
    }
    return Answer(explanation, "The totals hold both months.", [Call("submit_result", result)])
