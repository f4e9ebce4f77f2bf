"""Decides whether a call runs, whatever the prompt says: is it well formed, and what does the ledger know of it?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from access.errors import BadInput
from compaction.wire import Call
from runs.agents.definition import RETRY_REASON, Tool
from runs.engine.completions import REPEATED_ID
from runs.models import Attempt, Run
from runs.record import ledger
from runs.tools.arguments import normalised, parse_arguments


@dataclass(frozen=True)
class Allowed:
    tool: Tool
    arguments: dict[str, Any]
    key: str


@dataclass(frozen=True)
class Refused:
    tool: str
    reason: str


@dataclass(frozen=True)
class AlreadyDone:
    attempt: Attempt


def decide(run: Run, tools: Mapping[str, Tool], call: Call, ran_before: bool) -> Allowed | Refused | AlreadyDone:
    """`ran_before` is for this very call starting again, when the ledger's entry is its own."""
    tool = tools.get(call.function.name)
    if tool is None:
        return Refused("", f"There is no tool named {call.function.name[:80]!r}. The tools are: {', '.join(tools)}.")
    if call.id.endswith(REPEATED_ID):
        return Refused(tool.name, "Another call of this reply has the same id, so this one did not run. Ask again.")
    try:
        arguments = parse_arguments(tool, call.function.arguments)
    except BadInput as error:
        return Refused(tool.name, str(error))
    has_reason = bool(str(arguments.pop(RETRY_REASON, None) or "").strip())
    key = run.workspace.digest(tool.name.encode() + b" " + normalised(tool, arguments)).hex()
    if tool.effect != "read" and not ran_before:
        earlier = ledger.latest_attempt(run, key)
        if earlier is not None and _stands(run, tool, earlier, has_reason):
            return AlreadyDone(earlier)
    return Allowed(tool, arguments, key)


def _stands(run: Run, tool: Tool, earlier: Attempt, has_reason: bool) -> bool:
    """Whether the earlier outcome is the answer, so that the tool does not run."""
    if earlier.outcome == "ok":
        return tool.effect != "repeatable"
    if earlier.outcome == "passing" or has_reason:
        return False
    return tool.effect != "repeatable" or not ledger.completed_effects(run).filter(seq__gt=earlier.seq).exists()
