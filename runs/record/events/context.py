"""What goes into the prompt, and what the model answers."""

from decimal import Decimal
from typing import Literal

from compaction.messages import Kind, Message, Parts, Span, total_tokens
from compaction.policy import Fate, Summary
from compaction.prices import Price, Usage
from runs.record.events.base import Payload

PROMPT_PARTS = ("tools", "instructions", "carried", "replies", "results", "messages")
# The causes of an epoch that no policy wrote.
OPENINGS = ("start", "rollback", "fork", "moved", "definition", "revision", "erasure", "settings", "instructions")


class NoteMade(Payload, frozen=True):
    """What the agent noted. It is never a rule."""

    KIND = "note"
    kind: Literal["constraint", "why_not"]
    size: int
    source: str | None = None


class MilestoneReached(Payload, frozen=True):
    """The milestone, as JSON."""

    KIND = "milestone"
    size: int
    # Where its list of what is done lies in that JSON.
    done: tuple[int, int]
    phase: str = ""
    # None leaves all of the phase's tools allowed.
    allowed_tools: tuple[str, ...] | None = None


class Drifted(Payload, frozen=True):
    KIND = "drift"
    tool: str
    # The events of the result that was got again, and of the milestone that lists it as done.
    result: int
    milestone: int


class Pinned(Payload, frozen=True):
    KIND = "pinned"
    span: Span
    # Empty for the agent itself.
    by: str = ""
    # The compaction that this corrects.
    restored_from: int | None = None
    # Whether it goes into the prompt at once, though no compaction is corrected.
    shown: bool = False


class Unpinned(Payload, frozen=True):
    KIND = "unpinned"
    ref: str
    by: str


class SummaryCorrected(Payload, frozen=True):
    """The summary as a person wrote it."""

    KIND = "summary_corrected"
    by: str
    summary: int
    first_step: int
    last_step: int
    size: int


class CompactionRequested(Payload, frozen=True):
    KIND = "compaction_requested"
    by: str


class PreviewMade(Payload, frozen=True):
    """The text that a policy derived from the next result, such as the shape of its JSON."""

    KIND = "preview"


class EpochStarted(Payload, frozen=True):
    """Any text that the policy derived. The prompt starts again as `messages`; later events append to it."""

    KIND = "epoch"
    cause: str
    settings: str
    messages: tuple[Message, ...]
    tokens: int
    tokens_before: int = 0
    fates: tuple[Fate, ...] = ()
    summaries: tuple[Summary, ...] = ()
    # The events of the summaries that were asked for this epoch.
    summary_seqs: tuple[int, ...] = ()
    # `tokens` and the fates are our own estimates; the provider had been counting this many for each.
    ratio: float = 1.0

    @property
    def is_compaction(self) -> bool:
        return self.cause not in OPENINGS

    @property
    def tokens_replaced(self) -> int:
        """The size of the prompt before it, with no margin for text that nobody had measured."""
        overhead = self.tokens - total_tokens(self.messages)
        return round((overhead + sum(fate.tokens_before for fate in self.fates)) * self.ratio)

    @property
    def tokens_after(self) -> int:
        """Comparable with `tokens_before` and the budget."""
        return round(self.tokens * self.ratio)


class Rewritten(Payload, frozen=True):
    """A message that a client has put into its own history, such as a summary. The next epoch places it."""

    KIND = "rewritten"
    kind: Kind
    size: int
    tokens: int
    call: int | None = None
    tool: str = ""


class MessageAdded(Payload, frozen=True):
    """Its text, unless it is only our own wording."""

    KIND = "message"
    kind: Literal["instructions", "user", "notice"]
    parts: Parts
    tokens: int
    # When it delivers what an earlier event had to tell the agent: that event's evidence, if any.
    ref: str | None = None
    delivered: bool = False


class ModelCall(Payload, frozen=True, kw_only=True):
    """What each request to a model records, whatever came of it."""

    model: str = ""
    usage: Usage | None = None
    # None when there was nothing to price, or no price.
    cost_usd: Decimal | None = None
    # As it was then, since the price list can be edited.
    price: Price | None = None
    estimated: bool = False
    latency_ms: int | None = None
    stand_in: bool = False


class ModelReplied(ModelCall, frozen=True):
    """The assistant message, as JSON."""

    KIND = "model_reply"
    epoch: int
    tokens: int
    calls: int = 0
    retries: int = 0
    # A keyed digest of the request's body, against which its rebuild is checked.
    request: str = ""
    # The request's estimated tokens, in the order of `PROMPT_PARTS`.
    parts: tuple[int, ...] = ()


class ModelFaulted(ModelCall, frozen=True):
    """What went wrong, with whatever the model had sent."""

    KIND = "model_fault"
    cause: str
    http_status: int | None = None
    retry_at_ms: int | None = None


class SummaryMade(ModelCall, frozen=True):
    """The summary, or why there is none."""

    KIND = "summary"
    epoch: int
    prefix: int
    ask: Message
    asked_model: str
    first_step: int
    last_step: int
    request: str
    size: int
    carried: tuple[Message, ...] = ()
    # Identifiers and numbers in it that its sources lack.
    unsupported: tuple[Span, ...] = ()
    failure: str = ""


class EvidenceAged(Payload, frozen=True):
    KIND = "evidence_aged"
    # Results in the prompt that are older than their tools say they stay fresh.
    refs: tuple[str, ...]
