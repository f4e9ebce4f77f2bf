"""A summary of the steps in view: what was read, under which reference, and what was put on record."""

import re

from agentops.demo.standin.brains.conversation import Conversation, Outcome, one_line


def summarise(conversation: Conversation) -> str:
    lines = dict.fromkeys(filter(None, map(_line, conversation.outcomes)))
    return "\n".join(["In these steps of the review:", *(f"- {line}" for line in lines or ["Nothing was settled."])])


def _line(outcome: Outcome) -> str:
    asked = outcome.arguments
    if outcome.error:
        return f"{outcome.tool} failed: {one_line(outcome.error, 100)}"
    if outcome.tool == "delegate":
        return f"The subtask {asked.get('subtask')} handed in its result."
    if found := re.match(r"Recorded as (F\d+)", outcome.text):
        return f"Recorded {found[1]} on {asked.get('metric')}."
    if found := re.match(r"Saved as (version \d+)", outcome.text):
        return f"Wrote {found[1]} of the report."
    if outcome.reference and "month" in asked:
        return f"{outcome.tool} for {asked.get('customer', asked['month'])} is {outcome.reference}."
    return ""
