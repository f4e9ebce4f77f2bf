"""Decides whether a call runs, whatever the prompt says: is it well formed, allowed, grounded and new?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from access.errors import BadInput
from compaction.wire import Call
from runs.agents.definition import BUILTIN_TOOL_NAMES, RETRY_REASON, Definition, Tool
from runs.engine.completions import REPEATED_ID
from runs.models import Attempt, Run
from runs.record import ledger
from runs.record.state import State
from runs.tools.arguments import normalised, parse_arguments


@dataclass(frozen=True)
class Allowed:
    tool: Tool
    arguments: dict[str, Any]
    key: str
    ledger: str
    has_retry_reason: bool = False
    # The same call failed before, and a failure can come after the effect, as a lost response does.
    check_first: bool = False
    was_rejected: bool = False


@dataclass(frozen=True)
class Refused:
    tool: str
    reason: str


@dataclass(frozen=True)
class AlreadyDone:
    attempt: Attempt


@dataclass(frozen=True)
class Gate:
    run: Run
    state: State
    definition: Definition
    tools: Mapping[str, Tool]

    def read(self, call: Call) -> Allowed | Refused:
        """What the call asks for, if it is well formed. Enough for a call that has passed the gate before."""
        tool = self.tools.get(call.function.name)
        if tool is None:
            return Refused(
                "", f"There is no tool named {call.function.name[:80]!r}. The tools are: {', '.join(self.tools)}."
            )
        if call.id.endswith(REPEATED_ID):
            return Refused(tool.name, "Another call of this reply has the same id, so this one did not run. Ask again.")
        try:
            arguments = parse_arguments(tool, call.function.arguments)
        except BadInput as error:
            return Refused(tool.name, str(error))
        has_reason = bool(str(arguments.pop(RETRY_REASON, None) or "").strip())
        identity = {name: arguments[name] for name in tool.key} if tool.key else arguments
        key = self.run.workspace.digest(tool.name.encode() + b" " + normalised(tool, identity)).hex()
        return Allowed(tool, arguments, key, ledger.ledger_id(self.run, shared=tool.shares_ledger), has_reason)

    def decide(self, asked: Allowed, ungrounded: Sequence[str]) -> Allowed | Refused | AlreadyDone:
        """Call inside the commit that starts the call."""
        tool = asked.tool
        if (permitted := self._permitted()) is not None and tool.name not in (*permitted, *BUILTIN_TOOL_NAMES):
            by = "Your latest milestone" if self.state.allowed_tools is not None else f"The phase {self.state.phase}"
            return Refused(tool.name, f"{by} does not allow {tool.name}. It allows: {', '.join(permitted) or 'none'}.")
        if ungrounded:
            return Refused(
                tool.name,
                f"The value of {' and '.join(ungrounded)} must appear exactly in a tool's result or in the user's"
                " words, and it does not. Look it up and copy it.",
            )
        earlier = None if tool.effect == "read" else ledger.latest_attempt(self.run, asked.ledger, asked.key)
        if earlier is not None and earlier.outcome == "started":
            return Refused(tool.name, f"{earlier.run.uid} started this same call; its outcome is unknown.")
        if earlier is None:
            return asked
        if self._stands(earlier, asked):
            return AlreadyDone(earlier)
        return replace(
            asked,
            check_first=tool.effect == "once" and tool.check is not None,
            was_rejected=earlier.outcome == ledger.REJECTED,
        )

    def _permitted(self) -> Sequence[str] | None:
        narrowed = self.state.allowed_tools
        return self.definition.phases.get(self.state.phase) if narrowed is None else narrowed

    def _stands(self, earlier: Attempt, asked: Allowed) -> bool:
        """Whether the earlier outcome is the answer, so that the tool does not run."""
        repeatable = asked.tool.effect == "repeatable"
        if earlier.outcome == "ok":
            return not repeatable
        if earlier.outcome == ledger.VETOED:
            # The person spoke of that run; another that shares the ledger may have better grounds.
            return earlier.run_id == self.run.pk
        if earlier.outcome == "passing" or asked.has_retry_reason:
            return False
        return (
            not repeatable or earlier.outcome == ledger.REJECTED or not ledger.has_effect_since(self.run, earlier.seq)
        )
