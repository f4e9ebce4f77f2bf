"""The kinds of event. A payload holds ids, numbers, enums and digests; each docstring names the event's evidence.

Stored payloads must always decode: give a new field a default, or raise the kind's VERSION and add an upcast.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from access.errors import Refusal
from compaction.messages import Message, Parts, Span
from compaction.policy import Fate, Summary
from compaction.prices import Usage
from runs.agents.definition import Effect, Limits
from runs.clock import as_datetime

Status = Literal["queued", "running", "waiting", "paused", "halted", "failed", "completed", "cancelled", "imported"]
# ok and failed came from the tool; passing is a failure that may be tried again; a refused call never ran.
Outcome = Literal["ok", "failed", "passing", "refused"]
Interruption = Literal["timeout", "crashed", "unsure", "not_started", "worker_died", "worker_lost"]
AskedAgain = Literal["", "expired", "authority_lost"]
Verdict = Literal["happened", "run_again", "failed"]

PROMPT_PARTS = ("tools", "instructions", "carried", "replies", "results", "messages")

KINDS: dict[str, type["Payload"]] = {}
# Each turns a payload of that kind and version into one of the next version.
UPCASTS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {}


class Payload(Struct, frozen=True, omit_defaults=True):
    KIND: ClassVar[str]
    VERSION: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "KIND" in vars(cls):
            KINDS[cls.KIND] = cls


class RunCreated(Payload, frozen=True):
    """The goal."""

    KIND = "run_created"
    by: str
    size: int
    model: str
    agent: str = ""
    agent_version: int = 0
    endpoint: str = ""
    stand_in: bool = False
    policy: str = ""
    budget_tokens: int = 0
    limits: Limits | None = None
    rules_tokens: int = 0
    phase: str = ""


class InputsGiven(Payload, frozen=True):
    """The inputs, as JSON."""

    KIND = "inputs"
    size: int


class InstructionsGiven(Payload, frozen=True):
    """The agent's instructions."""

    KIND = "instructions"
    size: int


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


class RequestSettings(Payload, frozen=True):
    """The JSON of a request without its messages: model, tools, thinking."""

    KIND = "request_settings"
    tokens: int


class DriverStarted(Payload, frozen=True):
    KIND = "driver_started"
    fence: int
    took_over: bool = False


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
    def tokens_after(self) -> int:
        """Comparable with `tokens_before` and the budget."""
        return round(self.tokens * self.ratio)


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


class ApprovalReassigned(Payload, frozen=True):
    KIND = "approval_reassigned"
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


class CallStarted(Payload, frozen=True):
    """The arguments, as JSON."""

    KIND = "tool_call"
    call: int
    tool: str
    size: int
    # None in an imported run.
    effect: Effect | None = None
    key: str = ""
    # Whether the key is unique across the agent's runs.
    shared: bool = False


class CallInterrupted(Payload, frozen=True):
    """What is known of why."""

    KIND = "call_interrupted"
    call: int
    tool: str
    cause: Interruption


class CallSettled(Payload, frozen=True):
    """The note of the person who settled it."""

    KIND = "call_settled"
    call: int
    tool: str
    verdict: Verdict
    by: str
    size: int


class CallChecked(CallSettled, frozen=True):
    """The answer of the tool's own check."""

    KIND = "call_checked"


class LateResult(Payload, frozen=True):
    """The result of a call whose worker had lost the run by then."""

    KIND = "late_result"
    started: int
    tool: str
    outcome: Outcome
    size: int


class ToolResult(Payload, frozen=True):
    """The tool's output, or its error followed by the traceback."""

    KIND = "tool_result"
    call: int | None
    tool: str
    # Of the output or the error, without the traceback.
    size: int
    tokens: int
    outcome: Outcome = "ok"
    # What the prompt shows; None for the output as it is.
    shown: Parts | None = None
    trimmed: bool = False
    latency_ms: int | None = None
    # The event of the earlier result, when the ledger answered in the tool's place.
    earlier: int | None = None
    earlier_run: str | None = None
    # Set when the output was over the limit and only its head is kept.
    full_size: int | None = None
    # A keyed digest of tool, input and output; 0 for a tool that polls. `repeats` is the first event that had it.
    fingerprint: int = 0
    repeats: int | None = None
    error_kind: int = 0


class RunStopped(Payload, frozen=True):
    """Why, in words."""

    KIND = "run_stopped"
    status: Status
    cause: str = ""
    by: str = ""


class RunResumed(Payload, frozen=True):
    KIND = "run_resumed"
    by: str
    limits: Limits | None = None
    budget_tokens: int | None = None


class SourceNamed(Payload, frozen=True):
    """The imported file's name."""

    KIND = "source_name"


class SourceFile(Payload, frozen=True):
    """The imported file, byte for byte."""

    KIND = "source_file"
    format: str


class ImportFinished(Payload, frozen=True):
    """The reader's warnings, one to a line, if it had any."""

    KIND = "import_finished"
    # Totals that the file gives for the whole run.
    usage: Usage | None = None
    cost_usd: Decimal | None = None


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    # The latest reply's number, this event included.
    step: int
    at_ms: int
    payload: Payload
    evidence: str | None

    @property
    def kind(self) -> str:
        return self.payload.KIND

    @property
    def at(self) -> datetime:
        return as_datetime(self.at_ms)

    def span(self, size: int) -> Span:
        assert self.evidence is not None
        return Span(self.evidence, 0, size)


class Unreadable(Refusal):
    pass


encode_payload = msgspec.json.Encoder().encode


def decode_payload(kind: str, version: int, stored: bytes) -> Payload:
    cls = KINDS.get(kind)
    if cls is None or version > cls.VERSION:
        raise Unreadable(f"An event of kind {kind!r}, version {version}, was written by a newer release. Upgrade.")
    try:
        for old in range(version, cls.VERSION):
            stored = encode_payload(UPCASTS[kind, old](msgspec.json.decode(stored)))
        return msgspec.json.decode(stored, type=cls)
    except (msgspec.DecodeError, KeyError) as error:
        raise Unreadable(f"An event of kind {kind!r} cannot be read ({error}). Run `agentops verify`.") from None


def as_name(text: str | None) -> str:
    """A model's or tool's name from outside, if it is an id; free text may not enter a payload."""
    return text if text and re.fullmatch(r"[\w.:/@+-]{1,64}", text, re.ASCII) else ""
