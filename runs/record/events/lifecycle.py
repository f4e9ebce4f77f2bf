"""How a run starts, stops and goes on."""

from decimal import Decimal
from typing import Literal

from compaction.prices import Usage
from runs.agents.definition import Limits
from runs.record.events.base import Payload, Status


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
    # How long people have for an item of the inbox.
    respond_ms: int = 0
    # For a subtask: its name in the definition, and the run that delegated it.
    subtask: str = ""
    parent: str = ""
    period: str = ""
    # Whether it sends no request at peak hours.
    off_peak: bool = False


class InputsGiven(Payload, frozen=True):
    """The inputs, as JSON."""

    KIND = "inputs"
    size: int


class InstructionsGiven(Payload, frozen=True):
    """The agent's instructions."""

    KIND = "instructions"
    size: int
    # Empty for those of the agent's definition.
    by: str = ""


class RequestSettings(Payload, frozen=True):
    """The JSON of a request without its messages: model, tools, thinking."""

    KIND = "request_settings"
    tokens: int


class DriverStarted(Payload, frozen=True):
    KIND = "driver_started"
    fence: int
    took_over: bool = False


class RunStopped(Payload, frozen=True):
    """Why, in words."""

    KIND = "run_stopped"
    status: Status
    cause: str = ""
    by: str = ""


class RunResumed(Payload, frozen=True):
    """The person's reason, if they gave one."""

    KIND = "run_resumed"
    by: str
    limits: Limits | None = None
    budget_tokens: int | None = None
    # Runs that are resumed together take turns.
    not_before_ms: int = 0


class Moved(Payload, frozen=True):
    """It has no evidence; the instructions, rules and settings that it changes follow, and then a new epoch."""

    KIND = "moved"
    by: str
    agent_version: int
    model: str
    endpoint: str
    stand_in: bool
    policy: str
    budget_tokens: int
    rules_tokens: int
    phase: str
    respond_ms: int
    # Whether requests change, which they do not with the endpoint alone.
    new_epoch: bool
    # Set when an agent takes over the fork of an imported run.
    agent: str = ""
    period: str = ""
    off_peak: bool = False


class HoldLifted(Payload, frozen=True):
    KIND = "hold_lifted"


class OffPeakSet(Payload, frozen=True):
    KIND = "off_peak_set"
    by: str
    on: bool


class WaitEnded(Payload, frozen=True):
    """It has no evidence. Off-peak hours have begun, or the workspace's budget has room again."""

    KIND = "wait_ended"
    cause: str


class SentBack(Payload, frozen=True):
    KIND = "sent_back"
    missing: Literal["result", "deliverable", "revision"]


class ResultSubmitted(Payload, frozen=True):
    """The result, as JSON that meets the run's contract."""

    KIND = "result_submitted"
    size: int
    refs: tuple[str, ...] = ()


class SourceNamed(Payload, frozen=True):
    """The imported file's name."""

    KIND = "source_name"


class SourceFile(Payload, frozen=True):
    """The imported file, unpacked and in UTF-8; of a large one, the next piece."""

    KIND = "source_file"
    format: str


class Connected(Payload, frozen=True):
    """It has no evidence. Someone else drives this run, and its events come in as that goes on."""

    KIND = "connected"
    through: Literal["gateway", "traces"]


class ImportAdvanced(Payload, frozen=True):
    """Ends each commit of a long import but the last, so that one that is cut short can be taken up again."""

    KIND = "import_advanced"
    parts: int
    total: int


class ImportFinished(Payload, frozen=True):
    """The reader's warnings, one to a line, if it had any."""

    KIND = "import_finished"
    # Totals that the file gives for the whole run.
    usage: Usage | None = None
    cost_usd: Decimal | None = None
