"""The script for the demo agent `operating-review`, and for its subtasks."""

from agentops.demo.standin.answers import Answer
from agentops.demo.standin.brains.conversation import Conversation
from agentops.demo.standin.brains.review import planning, subtasks
from agentops.demo.standin.brains.review.summary import summarise

__all__ = ["next_step", "recognises", "summarise"]


def recognises(conversation: Conversation) -> bool:
    # A summariser may be offered no tools.
    if conversation.wants_summary and not conversation.tools:
        return "monthly operating review" in conversation.instructions
    return any(conversation.tools.keys() >= {source.totals, source.listing} for source in subtasks.SOURCES.values())


def next_step(conversation: Conversation) -> Answer:
    step = subtasks.next_step if "submit_result" in conversation.tools else planning.next_step
    return step(conversation)
