"""An agent as the engine sees it: `agent.toml` with defaults filled in and tool schemas resolved.

Each agent version stores this as JSON, so a field added later needs a default.
"""

import re
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from compaction.policy import Options
from compaction.rules import RULES_TOKENS
from runs.connectors.declared import Connector

Effect = Literal["read", "idempotent", "repeatable", "once"]
Thinking = Literal["off", "low", "high", "max"]
InputType = Literal["string", "integer", "number", "boolean", "date"]
InputValue = str | int | float | bool

BUILTIN_TOOL_NAMES = (
    *("read_evidence", "search", "read_ledger", "note", "milestone", "load_guide"),
    *("ask", "delegate", "submit_result", "record_finding", "write_deliverable"),
)
# The engine adds this argument to every tool that has an effect.
RETRY_REASON = "retry_reason"
# Marks a group among approvers; a user's name cannot hold a colon.
GROUP = "group:"
# An argument in an approval's preview.
# Of a context budget, in tokens.
BUDGET_RANGE = range(500, 1_048_577)
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Limits(Struct, frozen=True):
    steps: int = 500
    tool_calls: int = 5000
    cost_usd: Decimal = Decimal("5.00")


class ContextSettings(Options, frozen=True, kw_only=True):
    policy: str = "structured"
    budget_tokens: int = 64_000
    summary_model: str | None = None
    rules_tokens: int = RULES_TOKENS
    # An embedding model, for recalling notes by meaning as well as by their words.
    recall_model: str | None = None


class Guide(Struct, frozen=True):
    description: str
    text: str


class Input(Struct, frozen=True):
    type: InputType = "string"
    description: str = ""
    required: bool = True
    default: InputValue | None = None
    choices: tuple[InputValue, ...] = ()


class Approval(Struct, frozen=True):
    # Conditions on the arguments, any of which calls for approval; always, if there are none.
    when: tuple[str, ...] = ()
    # Users' names and groups; any operator, if there are none.
    approvers: tuple[str, ...] = ()
    preview: str = ""
    due_hours: float | None = None
    valid_hours: float = 24
    # Whether it needs someone besides those who set the run going or wrote the arguments.
    second_person: bool = False
    # How many different people must approve.
    people: int = 1


class Tool(Struct, frozen=True):
    name: str
    # "file.py:function"; empty for a tool that has a connector.
    python: str
    effect: Effect
    description: str
    parameters: dict[str, Any]
    timeout_seconds: float = 60
    check: str | None = None
    # A request that was on its way when the call was interrupted may take this long to show.
    check_after_seconds: float = 0.5
    # The arguments that make two calls the same to the ledger; all of them if empty.
    key: tuple[str, ...] = ()
    unique: Literal["run", "agent"] = "run"
    grounded: tuple[str, ...] = ()
    polls: bool = False
    approval: Approval | None = None
    takes_key: bool = False
    # JSON paths that a preview of its result always shows.
    show: tuple[str, ...] = ()
    # The tool that reverses this one. It is called with those of the same arguments that it takes.
    undo: str | None = None
    fresh_minutes: float | None = None
    # The gate refuses it until the deliverable is accepted.
    after_acceptance: bool = False
    connector: Connector | None = None
    # The name of the label of all that it returns.
    label: str = ""

    @property
    def approvers(self) -> tuple[str, ...]:
        return self.approval.approvers if self.approval else ()

    @property
    def source(self) -> str:
        """Where it runs, in a few words for people. It holds no secret."""
        return str(self.connector or self.python)

    @property
    def shares_ledger(self) -> bool:
        return self.unique == "agent"

    @property
    def defaults(self) -> dict[str, Any]:
        properties = self.parameters.get("properties", {})
        fields = {name: schema for name, schema in properties.items() if isinstance(schema, dict)}
        return {name: schema["default"] for name, schema in fields.items() if "default" in schema}


class Inbox(Struct, frozen=True):
    # Users' names and groups, for all but approvals; any operator, if there are none.
    owners: tuple[str, ...] = ()
    due_hours: float | None = None
    # Whether the agent gets the `ask` tool.
    ask: bool = False


class Subtask(Struct, frozen=True):
    description: str
    instructions: str
    tools: tuple[str, ...]
    metrics: tuple[str, ...] = ()
    # All of the parent's, if None.
    inputs: tuple[str, ...] | None = None
    # A JSON Schema; the default contract, if None.
    result: dict[str, Any] | None = None
    model: str | None = None
    steps: int = 100
    cost_usd: Decimal | None = None
    tries: int = 2


class Metric(Struct, frozen=True):
    title: str
    definition: str
    owners: tuple[str, ...] = ()


class Deliverable(Struct, frozen=True):
    title: str
    owners: tuple[str, ...] = ()
    # Whether the run ends only once a version is accepted.
    required: bool = True


class Definition(Struct, frozen=True):
    name: str
    model: str
    instructions: str
    description: str = ""
    rules: tuple[str, ...] = ()
    thinking: Thinking = "high"
    max_output_tokens: int | None = None
    model_timeout_seconds: float = 900
    off_peak: bool = False
    interpreter: str | None = None
    # Every variable that some tool needs.
    env: tuple[str, ...] = ()
    inputs: dict[str, Input] = {}
    limits: Limits = Limits()
    context: ContextSettings = ContextSettings()
    tools: dict[str, Tool] = {}
    guides: dict[str, Guide] = {}
    # In order, each with the tools that it allows.
    phases: dict[str, tuple[str, ...]] = {}
    inbox: Inbox = Inbox()
    # The JSON Schema of the result without which a run does not complete.
    result: dict[str, Any] | None = None
    subtasks: dict[str, Subtask] = {}
    # The input that names the period which a run covers.
    period: str | None = None
    metrics: dict[str, Metric] = {}
    deliverable: Deliverable | None = None
    # Set in the narrowed definition that a subtask works by, and never in a stored one.
    subtask: str = ""
    # Those of `env` that only connectors asked for. Python tools do not get them.
    connector_env: tuple[str, ...] = ()
