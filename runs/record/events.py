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
Interruption = Literal["timeout", "crashed", "not_started", "worker_died", "worker_lost"]
Verdict = Literal["happened", "run_again", "failed"]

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


class RequestSettings(Payload, frozen=True):
    """The JSON of a request without its messages: model, tools, thinking."""

    KIND = "request_settings"
    tokens: int


class DriverStarted(Payload, frozen=True):
    KIND = "driver_started"
    fence: int
    took_over: bool = False


class EpochStarted(Payload, frozen=True):
    """None. The prompt starts again as `messages`; later events append to it."""

    KIND = "epoch"
    cause: str
    settings: str
    messages: tuple[Message, ...]
    tokens: int
    tokens_before: int = 0
    fates: tuple[Fate, ...] = ()
    summaries: tuple[Summary, ...] = ()
    # The event of the summary that was asked for this epoch.
    summary_seq: int | None = None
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
    failure: str = ""


class CallStarted(Payload, frozen=True):
    """The arguments, as JSON."""

    KIND = "tool_call"
    call: int
    tool: str
    size: int
    # None in an imported run.
    effect: Effect | None = None
    key: str = ""


class CallInterrupted(Payload, frozen=True):
    """What is known of why."""

    KIND = "call_interrupted"
    call: int
    tool: str
    cause: Interruption


class CallSettled(Payload, frozen=True):
    """The note of the person who settled it, or the answer of the tool's check."""

    KIND = "call_settled"
    call: int
    tool: str
    verdict: Verdict
    # A person's id, or "check".
    by: str
    size: int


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
    # Set when the output was over the limit and only its head is kept.
    full_size: int | None = None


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
