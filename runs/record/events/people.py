"""What people tell a run, and what it asks of them."""

from typing import Literal

from compaction.messages import Span
from runs.agents.definition import Effect
from runs.record.events.base import Payload

AskedAgain = Literal["", "expired", "authority_lost", "second_person"]


class RuleAdded(Payload, frozen=True):
    """The rule."""

    KIND = "rule_added"
    size: int
    # Empty for a rule of the agent's definition.
    by: str = ""
    # The event of the note that it was promoted from.
    note: int | None = None


class UserSaid(Payload, frozen=True):
    """A person's message to the agent."""

    KIND = "user_message"
    by: str
    size: int


class GoalReplaced(Payload, frozen=True):
    """The new goal."""

    KIND = "goal_replaced"
    by: str
    size: int


class ApprovalRequested(Payload, frozen=True):
    """The arguments that are to be approved, as JSON."""

    KIND = "approval_requested"
    call: int
    tool: str
    size: int
    effect: Effect
    key: str
    shared: bool = False
    due_ms: int | None = None
    # Why an earlier approval of this call no longer counts.
    again: AskedAgain = ""


class Reassigned(Payload, frozen=True):
    KIND = "reassigned"
    request: int
    by: str
    # A user's id, or a group.
    to: str


class ArgumentsEdited(Payload, frozen=True):
    """The arguments that a person put in place of the agent's, as JSON."""

    KIND = "arguments_edited"
    request: int
    by: str
    size: int


class ApprovalDecided(Payload, frozen=True):
    """The person's reason, which may be empty for an approval."""

    KIND = "approval_decided"
    request: int
    tool: str
    approved: bool
    by: str
    size: int
    # The evidence of the arguments that were decided on.
    arguments: str
    edited: bool = False


class RuleRetired(Payload, frozen=True):
    """The person's reason."""

    KIND = "rule_retired"
    rule: Span
    by: str
    size: int


class QuestionAsked(Payload, frozen=True):
    """The question, as JSON. The agent waits for the answer to a question, and works on past an exception."""

    KIND = "question"
    call: int
    kind: Literal["question", "exception"]
    size: int
    # Where its text lies in that JSON.
    text: tuple[int, int]


class Answered(Payload, frozen=True):
    """The answer."""

    KIND = "answer"
    request: int
    question: Span
    by: str
    size: int
