"""A run's state: bounded, made of references, and a pure fold of its events."""

from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct, field

from compaction.gauge import Gauge
from compaction.messages import Span
from compaction.policy import Summary
from compaction.prices import Usage
from runs.agents.definition import Effect, Limits
from runs.record import events as e
from runs.record.events import Item, Letter, Milestone
from runs.record.repeats import Repeats

# Raise this when the fold changes. Checkpoints of other versions are then passed over, and the events refolded.
STATE_VERSION = 1
ACTIVE: tuple[e.Status, ...] = ("queued", "running")
RESUMABLE: tuple[e.Status, ...] = ("paused", "halted", "failed")
FINAL: tuple[e.Status, ...] = ("completed", "cancelled", "imported")
# No agent will work on these again. An import that was cut short may never be finished.
INERT = (*FINAL, "importing")
SAFE_TO_REPEAT: tuple[Effect, ...] = ("read", "idempotent")
# The causes of `waiting`.
IN_DOUBT = "in_doubt"
APPROVAL = "approval"
QUESTION = "question"
OPEN_ITEMS = "open_items"
SUBTASKS = "subtasks"
HELD = "held"
OFF_PEAK = "off_peak"
OVER_BUDGET = "workspace_budget"
# Of `paused` and of `cancelled`.
ROLLED_BACK = "rolled_back"
SUPERSEDED = "superseded"


class Settlement(Struct, frozen=True):
    outcome: e.Outcome
    text: Span
    by_person: bool = False


class GivenApproval(Struct, frozen=True):
    by: str
    at_ms: int


class OpenCall(Struct, omit_defaults=True):
    """A call of the latest reply that has no result yet."""

    call: int
    status: Literal["pending", "awaiting", "delegated", "started", "in_doubt", "settled"] = "pending"
    tool: str = ""
    effect: Effect | None = None
    key: str = ""
    shared: bool = False
    repeat: bool = False
    arguments: Span | None = None
    # The event of its latest start; 0 if it never started.
    started: int = 0
    interruption: e.Interruption | None = None
    interrupted_ms: int = 0
    explanation: Span | None = None
    # Timeouts and crashes of the tool itself.
    breakdowns: int = 0
    settlement: Settlement | None = None
    # The event of its latest request for approval or its question, and what has come of that.
    request: int = 0
    assignee: str = ""
    edited: Span | None = None
    approval: GivenApproval | None = None
    # Those given before it for the same arguments, and who last edited these.
    earlier_approvals: tuple[GivenApproval, ...] = ()
    edited_by: str = ""
    undoes: e.Deed | None = None
    # The run of its subtask, and how many it has had.
    child: str = ""
    tries: int = 0


class Delegation(Struct, frozen=True):
    subtask: str
    seq: int
    limits: Limits
    key: str


class Defined(Struct, frozen=True):
    version: int
    span: Span


class MadeSummary(Struct, frozen=True):
    """Paid for, and waiting for its epoch. `summary` is None if it failed."""

    request: str
    seq: int
    summary: Summary | None


class State(Struct, omit_defaults=True):
    seq: int = 0
    at_ms: int = 0
    status: e.Status = "queued"
    cause: str = ""
    stopped_by: str = ""
    stop_ref: str | None = None
    superseded: bool = False
    # Whoever last started or resumed it. It goes on only while they may still do that.
    sponsor: str = ""
    started_by: str = ""

    agent: str = ""
    agent_version: int = 0
    subtask: str = ""
    model: str = ""
    endpoint: str = ""
    stand_in: bool = False
    policy: str = ""
    budget_tokens: int = 0
    limits: Limits = Limits()
    off_peak: bool = False
    source_name: str | None = None
    # How the events of a run that is driven elsewhere come in, while they may.
    through: str = ""
    imported_parts: int = 0
    goal: Span | None = None
    inputs: Span | None = None
    instructions: Span | None = None
    superseded_goal: Span | None = None
    handoff: Span | None = None
    rules: list[Span] = []
    # The evidence of those that came from the agent's definition.
    defined_rules: list[str] = []
    rules_tokens: int = 0
    settings: str = ""
    overhead_tokens: int = 0

    step: int = 0
    reply: str | None = None
    reply_seq: int = 0
    replied_ms: int = 0
    reply_calls: int = 0
    open_calls: list[OpenCall] = []
    tool_calls: int = 0
    open_failures_possible: bool = False
    ordered_calls: int = 0
    # The run goes only as far as the calls that a person has ordered.
    pause_after_calls: bool = False
    # By run, the subtasks whose end and cost have not come in.
    delegations: dict[str, Delegation] = {}
    has_subtask_results: bool = False

    # Replaced and never changed in place, so that the journal sees a change at a glance.
    items: tuple[Item, ...] = ()
    respond_ms: int = 0
    result: Span | None = None
    # The agent has said its last word, and has been told nothing since.
    concluded: bool = False
    early_stops: int = 0

    period: str = ""
    definitions: dict[str, Defined] = {}
    prior: Span | None = None
    deliverable: e.CurrentVersion | None = None
    # The event of its acceptance.
    accepted: int = 0
    # Numbers are never used twice, even after a rollback.
    findings_made: int = 0
    versions_made: int = 0
    comments_made: int = 0

    # Ranges of events, both ends included, that rollbacks have left behind; and the decisions that they dropped.
    abandoned: tuple[tuple[int, int], ...] = ()
    dropped: tuple[int, ...] = ()

    phase: str = ""
    milestone: Milestone | None = None
    allowed_tools: tuple[str, ...] | None = None
    pins: list[Span] = []
    letters: list[Letter] = []
    repeats: Repeats = field(default_factory=Repeats)

    epoch: int = 0
    # Between a rollback, fork or move and its epoch, which share a commit.
    reopening: bool = False
    # Why the prompt must be rebuilt before the next request, if it must.
    outdated_by: Literal["", "definition", "revision"] = ""
    phase_ended: bool = False
    # Whether the agent has had a notice since its last reply.
    noticed: bool = False
    compaction_requested: bool = False
    made_summaries: list[MadeSummary] = []
    corrections: list[Summary] = []
    compactions: int = 0
    just_compacted: bool = False
    gauge: Gauge = field(default_factory=Gauge)
    # Set once the provider has refused a request that was within the budget.
    provider_cap: int = 0
    overflows: int = 0

    # Since the last reply.
    faults: int = 0
    bad_replies: int = 0
    retry_at_ms: int = 0

    usage: Usage = Usage()
    estimated: bool = False
    priced_usd: Decimal = Decimal(0)
    unpriced: bool = False

    @property
    def cost_usd(self) -> Decimal | None:
        return None if self.unpriced else self.priced_usd

    @property
    def budget(self) -> int:
        return min(self.budget_tokens, self.provider_cap or self.budget_tokens)

    def open_call(self, call: int | None) -> OpenCall | None:
        return next((open_call for open_call in self.open_calls if open_call.call == call), None)

    def awaiting(self, request: int) -> OpenCall | None:
        return next((call for call in self.calls("awaiting") if call.request == request), None)

    def queue(self) -> None:
        self.status, self.cause, self.stopped_by, self.stop_ref = "queued", "", "", None

    def queue_if_waiting(self, *causes: str) -> None:
        if self.status == "waiting" and self.cause in causes:
            self.queue()

    @property
    def definition_versions(self) -> dict[str, int]:
        return {metric: defined.version for metric, defined in self.definitions.items()}

    def item(self, seq: int) -> Item | None:
        return next((item for item in self.items if item.seq == seq), None)

    def is_abandoned(self, seq: int) -> bool:
        return any(first <= seq <= last for first, last in self.abandoned)

    def calls(self, status: str) -> list[OpenCall]:
        return [call for call in self.open_calls if call.status == status]


encode_state = msgspec.json.Encoder().encode
decode_state = msgspec.json.Decoder(State).decode
