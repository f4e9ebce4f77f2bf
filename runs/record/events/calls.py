"""Tool calls and subtasks. `call` is a position in the latest reply, or below 0 for one that a person ordered."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from compaction.messages import Parts
from compaction.prices import Usage
from runs.agents.definition import Effect, Limits
from runs.record.events.base import Outcome, Payload, Status

Interruption = Literal["timeout", "crashed", "unsure", "not_started", "worker_died", "worker_lost", "cut_off"]
Verdict = Literal["happened", "run_again", "failed"]


class Deed(Struct, frozen=True):
    """A completed effect."""

    run: str
    step: int
    call: int
    tool: str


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
    # The same effect has happened before, and was undone or allowed again.
    repeat: bool = False


class CallInterrupted(Payload, frozen=True):
    """What is known of why."""

    KIND = "call_interrupted"
    call: int
    tool: str
    cause: Interruption
    size: int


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
    # How many characters of our own wording `shown` starts with, whatever the policy.
    preface: int = 0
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
    stubbed: bool = False


class ToolAttached(Payload, frozen=True):
    """What the tool attached for people to its next result, as JSON. The agent never sees it."""

    KIND = "attachment"
    call: int
    size: int


class UndoOrdered(Payload, frozen=True):
    """The arguments of the call that is to reverse an effect, as JSON."""

    KIND = "undo_ordered"
    call: int
    tool: str
    size: int
    by: str
    deed: Deed


class RepeatAllowed(Payload, frozen=True):
    """The person's reason."""

    KIND = "repeat_allowed"
    by: str
    size: int
    deed: Deed


class SubtaskStarted(Payload, frozen=True):
    """The arguments of the `delegate` call, as JSON."""

    KIND = "subtask_started"
    call: int
    subtask: str
    run: str
    size: int
    limits: Limits
    key: str


class SubtaskBilled(Payload, frozen=True, kw_only=True):
    """What a subtask has spent that its parent has not counted yet. A stalled worker can add to it after its end."""

    KIND = "subtask_billed"
    run: str
    usage: Usage | None = None
    cost_usd: Decimal | None = None
    estimated: bool = False


class SubtaskImported(SubtaskBilled, frozen=True, kw_only=True):
    """A sub-agent of an imported run, and what it spent."""

    KIND = "subtask_imported"


class SubtaskEnded(SubtaskBilled, frozen=True, kw_only=True):
    """Its result, or why it has none."""

    KIND = "subtask_ended"
    subtask: str
    status: Status
    size: int
    # Whether a fresh run takes its place.
    again: bool = False
    # The key of its `delegate` call, and the version of each definition that it worked by.
    key: str = ""
    definitions: dict[str, int] = {}
