"""What a driver has in hand while it holds a run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from django.db import DatabaseError

# Python 3.11's own has one lock for all instances, so every run of a worker would wait for one run's query.
from django.utils.functional import cached_property

from access.errors import BadInput, Refusal
from access.secrets.screening import Screened
from compaction.messages import MESSAGE_TOKENS, render
from compaction.policies import load_policy
from compaction.policy import OverBudget, Policy
from compaction.tokens import TokenCounter
from compaction.wire import Call, Function, read_reply
from compaction.wording import Wording
from evidence.writing import JSON, Draft
from runs.agents.definition import Definition, Tool
from runs.agents.effective import as_run
from runs.agents.versions import definition_of, find_version
from runs.engine.cancellation import Cancellation
from runs.engine.completions import ChatModel
from runs.engine.counting import token_counter
from runs.engine.endpoints import find_endpoint
from runs.engine.slots import Ticket
from runs.models import AgentVersion
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.prompts import Prompt
from runs.record.state import ACTIVE, OpenCall, State
from runs.record.task import RecordedTask, inputs_of
from runs.tools.builtins import tools_of
from runs.tools.gate import Allowed, Gate
from runs.tools.keeping import Keeping
from runs.tools.pools import ToolRunner, pool_for
from runs.tools.processes import Outcome

if TYPE_CHECKING:
    from runs.engine.executing import Started
    from runs.engine.results import Result

log = logging.getLogger(__name__)


class Director(Protocol):
    """An evaluation's hand in its run. Only `stand_in_for` is called inside a commit."""

    def before_step(self, session: "Session") -> bool:
        """Says whether it has appended something."""

    def before_request(self, session: "Session", body: bytes) -> None: ...

    def before_tools(self, session: "Session") -> None: ...

    def stand_in_for(self, session: "Session", call: OpenCall, allowed: Allowed) -> "Result | None":
        """The result of a call that is not really to be made."""


@dataclass(frozen=True)
class Conduct:
    """How this driver behaves; the decisions of the run itself come from the record alone."""

    # In the foreground a person is waiting: sleep through a back-off, and give up on an outage sooner.
    foreground: bool = False
    # A worker hands the run back after this many steps, so that others get their turn.
    slice_steps: int | None = None
    stopping: Callable[[], bool] = lambda: False
    on_event: Callable[[e.Event], None] | None = None
    # In place of the run's endpoint and tool processes.
    model: ChatModel | None = None
    runner: ToolRunner | None = None
    director: Director | None = None


@dataclass
class CallInHand:
    """Started by this driver, and its ending not yet known to be committed."""

    start: "Started"
    begun: bool = False
    outcome: Outcome | None = None


class Session:
    def __init__(self, journal: Journal, conduct: Conduct, cancellation: Cancellation | None = None) -> None:
        self.journal, self.conduct, self.cancellation = journal, conduct, cancellation or Cancellation()
        self.run, self.texts = journal.run, journal.texts
        self.prompt = Prompt.load(self.run, self.texts, self.state.epoch, self.state.seq)
        journal.followers.append(self.prompt.follow)
        # By the reference of their arguments.
        self.in_hand: dict[str, CallInHand] = {}
        # The last event before the latest answer of the model, and that answer's bill.
        self.last_bill: tuple[int, dict[str, Any]] | None = None
        # The `standing` at which `custody` last found that the run may go on.
        self.checked: tuple[int, int, str] | None = None
        self.ticket: Ticket | None = None

    @property
    def standing(self) -> tuple[int, int, str]:
        return self.run.workspace.revision, self.run.label, self.state.sponsor

    def forget_texts(self) -> None:
        self.texts.forget()
        vars(self).pop("inputs", None)

    @property
    def state(self) -> State:
        return self.journal.state

    def tell(self, letter: e.Letter, delivered: bool = False) -> None:
        """Call inside a commit. Appends to the prompt; `delivered` is for a letter that the state holds."""
        tokens = MESSAGE_TOKENS + self.count(render(letter.parts, self.texts))
        self.journal.append(e.MessageAdded(letter.kind, letter.parts, tokens, letter.ref, delivered))

    def latest_calls(self) -> tuple[Call, ...]:
        return read_reply(self.state.reply, self.texts).tool_calls if self.state.reply else ()

    def arguments_of(self, call: Call) -> Draft:
        """They were screened with their reply, and must be recorded as they run."""
        return self.journal.prepare(Screened(call.function.arguments.encode()), JSON)

    def as_it_stands(self, call: OpenCall) -> Call:
        """With the arguments that a person put in place of the agent's, if any."""
        if call.edited is None:
            return self.latest_calls()[call.call]
        return Call("", Function(call.tool, render([call.edited], self.texts)))

    @cached_property
    def version(self) -> AgentVersion:
        return find_version(self.run.workspace, self.state.agent, self.state.agent_version)

    @cached_property
    def stored_definition(self) -> Definition:
        return definition_of(self.run.workspace, self.version)

    @cached_property
    def definition(self) -> Definition:
        return as_run(self.stored_definition, self.state)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return tools_of(self.definition)

    @cached_property
    def policy(self) -> Policy:
        try:
            return load_policy(self.state.policy, self.definition.context)
        except ValueError as error:
            raise BadInput(f"This worker cannot use the run's policy: {error}.") from None

    @contextmanager
    def asking_policy(self) -> Iterator[Policy]:
        """A policy may be anyone's code, so its faults are named as its own."""
        try:
            yield self.policy
        except (OverBudget, Refusal, DatabaseError):
            raise
        except Exception as error:
            log.exception("The policy of run %s raised.", self.run.uid)
            raise BadInput(
                f"The {self.state.policy} policy raised {error!r}; the worker's log has the traceback."
            ) from None

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.run, self.state, self.definition, self.tools)

    @property
    def keeping(self) -> Keeping:
        return Keeping(self.journal, self.definition, self.count, self.inputs)

    @property
    def task(self) -> RecordedTask:
        return RecordedTask(self.run, self.state, self.texts, Wording(self.texts, self.count, self.state.budget))

    @property
    def estimated_budget(self) -> int:
        """The budget in tokens as we estimate them, when the provider has been counting more than we do."""
        return int(self.state.budget / self.state.gauge.scale)

    @cached_property
    def count(self) -> TokenCounter:
        # A result is counted by the policy, and again for its event.
        return lru_cache(maxsize=1)(token_counter())

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return inputs_of(self.state, self.texts)

    @cached_property
    def runner(self) -> ToolRunner:
        return self.conduct.runner or pool_for(self.run.workspace, self.version, self.stored_definition)

    @cached_property
    def model(self) -> ChatModel:
        if self.conduct.model:
            return self.conduct.model
        # Importing `openai` takes a second, which commands that only read should not pay.
        from runs.engine.client import RemoteModel

        return RemoteModel(find_endpoint(self.state.endpoint), self.cancellation.at_once)


def stop(journal: Journal, status: e.Status, cause: str, why: str) -> None:
    """Call inside a commit. A person's pause or cancel that came first stands."""
    if journal.state.status in ACTIVE:
        journal.append(e.RunStopped(status, cause), journal.prepare(why))
