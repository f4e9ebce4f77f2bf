"""Findings, definitions and the deliverable, and what reviewers make of them."""

from typing import Literal

from compaction.messages import Span
from runs.record.events.base import Payload

Scope = Literal["metric", "report"]


class DefinitionGiven(Payload, frozen=True):
    """A metric's definition."""

    KIND = "definition"
    metric: str
    version: int
    size: int


class Invalidated(Payload, frozen=True):
    """In words, what a corrected definition has put out of date."""

    KIND = "invalidated"
    size: int
    # The events of the findings among that.
    findings: tuple[int, ...]


class PriorGiven(Payload, frozen=True):
    """What the run is told of the last period's accepted deliverable."""

    KIND = "prior_period"
    run: str
    period: str
    size: int
    # That deliverable, and the evidence that it cites.
    refs: tuple[str, ...]


class FindingMade(Payload, frozen=True):
    """The finding, as JSON."""

    KIND = "finding"
    number: int
    metric: str
    period: str
    size: int
    # Where its claim lies in that JSON.
    claim: tuple[int, int]
    # The version of each definition that it depends on.
    definitions: dict[str, int]
    cited: tuple[Span, ...]
    # The event of the finding that it takes the place of.
    replaces: int | None = None
    # The verdicts that it had to answer, each as its run and event.
    answers: tuple[tuple[str, int], ...] = ()


class FindingJudged(Payload, frozen=True):
    finding: int
    number: int
    claim: Span
    by: str
    size: int


class FindingAccepted(FindingJudged, frozen=True):
    """The verdict, as JSON."""

    KIND = "finding_accepted"


class FindingRejected(FindingJudged, frozen=True, kw_only=True):
    """The verdict, as JSON. A corrected finding stands, with the person's claim in place of the agent's."""

    KIND = "finding_rejected"
    metric: str
    period: str
    scope: Scope
    corrected: bool = False
    source: Span | None = None


class DeliverableWritten(Payload, frozen=True):
    """The whole of this version, as Markdown."""

    KIND = "deliverable"
    version: int
    size: int
    # The events of the findings that it cites.
    findings: tuple[int, ...]
    # Empty for the agent.
    by: str = ""


class Commented(Payload, frozen=True):
    """The comment."""

    KIND = "comment"
    number: int
    version: int
    by: str
    size: int
    # The words of that version which it is about.
    anchor: Span | None = None


class ReviewSent(Payload, frozen=True):
    """Its comments in words, for the agent. Each has an event of its own just before."""

    KIND = "review"
    version: int
    by: str
    comments: int
    size: int


class CommentAnswered(Payload, frozen=True):
    """What the agent says became of it."""

    KIND = "comment_answered"
    comment: int
    version: int
    outcome: Literal["done", "declined"]
    size: int


class DeliverableAccepted(Payload, frozen=True):
    """All that is frozen with it, as JSON."""

    KIND = "deliverable_accepted"
    version: int
    by: str
    size: int
    # The evidence that its findings cite.
    refs: tuple[str, ...]


class Annotated(Payload, frozen=True):
    """A person's note on an event. The agent never sees it."""

    KIND = "annotation"
    event: int
    by: str
    size: int
