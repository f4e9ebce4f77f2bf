"""Decides whether a call runs, whatever the prompt says: is it well formed, allowed, grounded and new?"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from access.errors import BadInput
from access.secrets.screening import PLACEHOLDER
from compaction.messages import MASK
from compaction.wire import Call
from runs.agents.definition import BUILTIN_TOOL_NAMES, RETRY_REASON, Definition, Tool
from runs.engine.completions import REPEATED_ID
from runs.models import Attempt, Run
from runs.record import ledger
from runs.record.events import Deed
from runs.record.state import State
from runs.tools.arguments import normalised, parse_arguments

_GAP = re.compile(f"{PLACEHOLDER.pattern}|{MASK}")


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
    # The same effect has happened before, and was undone or allowed again.
    repeat: bool = False


@dataclass(frozen=True)
class Refused:
    tool: str
    reason: str


@dataclass(frozen=True)
class AlreadyDone:
    attempt: Attempt


def gap_in(arguments: dict[str, Any]) -> str:
    """The first mark of a redaction or an erasure, if any."""
    found = _GAP.search(json.dumps(arguments, ensure_ascii=False, default=str))
    return found[0] if found else ""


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
        if tool.effect != "read" and (gap := gap_in(arguments)):
            return Refused(
                tool.name,
                f"The arguments hold {gap}, which stands for text that was taken out. The call did not run, as it would"
                " put that mark in the real text's place. Leave that part alone, or stop and say what you need.",
            )
        has_reason = bool(str(arguments.pop(RETRY_REASON, None) or "").strip())
        identity = {name: arguments[name] for name in tool.key} if tool.key else arguments
        key = self.run.workspace.digest(tool.name.encode() + b" " + normalised(tool, identity)).hex()
        return Allowed(tool, arguments, key, ledger.ledger_id(self.run, shared=tool.shares_ledger), has_reason)

    def decide(
        self, asked: Allowed, ungrounded: Sequence[str], undoes: Deed | None = None
    ) -> Allowed | Refused | AlreadyDone:
        """Call inside the commit that starts the call. One that `undoes` an effect is free of phases."""
        tool = asked.tool
        needed = self.definition.subtasks[asked.arguments["subtask"]].tools if tool.name == "delegate" else [tool.name]
        permitted = None if undoes else self._permitted()
        if permitted is not None and (beyond := [n for n in needed if n not in (*permitted, *BUILTIN_TOOL_NAMES)]):
            by = "Your latest milestone" if self.state.allowed_tools is not None else f"The phase {self.state.phase}"
            return Refused(tool.name, f"{by} does not allow {beyond[0]}. It allows: {', '.join(permitted) or 'none'}.")
        if tool.after_acceptance and not (self.state.accepted or undoes):
            return Refused(
                tool.name, f"{tool.name} runs only once a person has accepted the deliverable. Stop and wait."
            )
        if ungrounded:
            return Refused(
                tool.name,
                f"The value of {' and '.join(ungrounded)} must appear exactly in a tool's result or in the user's"
                " words, and it does not. Look it up and copy it.",
            )
        return asked if tool.effect == "read" else self._by_ledger(asked, undoes)

    def earlier_attempt(self, asked: Allowed, undoes: Deed | None = None) -> tuple[Allowed, Attempt | None]:
        """The call under the key that it would now have, and what the ledger holds for that."""
        if asked.tool.effect == "repeatable" and not undoes:
            return asked, ledger.latest_command(self.run, asked.ledger, asked.key)
        earlier = ledger.weightiest_attempt(asked.ledger, asked.key)
        while earlier and earlier.outcome == "ok" and ledger.is_spent(self.run, earlier, undoes):
            asked = replace(asked, key=ledger.key_of_repeat(self.run, asked.key), repeat=True)
            earlier = ledger.weightiest_attempt(asked.ledger, asked.key)
        return asked, earlier

    def _by_ledger(self, asked: Allowed, undoes: Deed | None) -> Allowed | Refused | AlreadyDone:
        tool = asked.tool
        ledger.lock(self.run, tool.shares_ledger)
        asked, earlier = self.earlier_attempt(asked, undoes)
        if earlier is None:
            return asked
        if earlier.outcome == "started":
            return Refused(tool.name, f"{earlier.made_in} started this same call; its outcome is unknown.")
        if earlier.outcome == "ok" if undoes else self._stands(earlier, asked):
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
            return earlier.run.family == self.run.family
        if earlier.outcome == ledger.REJECTED and self._is_forgotten(earlier):
            return False
        if earlier.outcome == "passing" or asked.has_retry_reason:
            return False
        return (
            not repeatable or earlier.outcome == ledger.REJECTED or not ledger.has_effect_since(self.run, earlier.seq)
        )

    def _is_forgotten(self, rejection: Attempt) -> bool:
        """A rollback dropped it, or it came after this run was forked. Either way a person is asked again."""
        shared_through = {self.run.pk: self.state.seq, **{key: through for key, _, through in self.run.ancestry}}
        through = shared_through.get(rejection.run_id)
        return through is not None and (rejection.seq > through or rejection.seq in self.state.dropped)
