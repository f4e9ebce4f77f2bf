"""The script for the demo agent, `invoice-audit`."""

from agentops.demo.standin.answers import Answer
from agentops.demo.standin.brains.audit import planning, summary
from agentops.demo.standin.brains.audit.reading import carried_notes, take_notes
from agentops.demo.standin.brains.audit.report import report
from agentops.demo.standin.brains.conversation import Conversation, one_line

TOOLS = {
    "list_suppliers",
    "export_invoice_lines",
    "get_supplier_account",
    "match_invoices",
    "get_deliveries",
    "get_contract_price",
    "request_credit_note",
}


def recognises(conversation: Conversation) -> bool:
    if conversation.tools or not conversation.wants_summary:
        return conversation.tools.keys() >= TOOLS
    # A summariser may be offered no tools.
    called = {outcome.tool for outcome in conversation.outcomes}
    return summary.HEADING in conversation.earlier or bool(called & {"export_invoice_lines", "match_invoices"})


def summarise(conversation: Conversation) -> str:
    # No verdict on the last results has been given in these steps, and a summary adds nothing of its own.
    return summary.write(carried_notes(conversation), take_notes(conversation, judging_latest=False))


def next_step(conversation: Conversation) -> Answer:
    notes = take_notes(conversation)
    plan = planning.next_calls(notes, conversation)
    if plan is None:
        return Answer(report(notes), "Every supplier is done, so I can write the report.")
    reasoning, calls = plan
    latest = conversation.steps[-1] if conversation.steps else []
    repeated = [seen for seen in latest if any((seen.tool, seen.arguments) == (c.name, c.arguments) for c in calls)]
    if repeated:
        culprit = next((outcome for outcome in repeated if outcome.error), repeated[0])
        obstacle = f"`{culprit.tool}` gave nothing I could use: {one_line(culprit.text, 200)}"
        return Answer(report(notes, obstacle), "Asking again would give the same result, so I report what I have.")
    # What it says beside an effect is shown to people as its reason.
    said = [reasoning, notes.news] if calls[0].name == "request_credit_note" else [notes.news]
    return Answer(" ".join(filter(None, said)), reasoning, calls)
