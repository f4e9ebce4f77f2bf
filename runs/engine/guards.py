"""The limits that halt a run. Pure functions of its state."""

from dataclasses import dataclass

from runs.record.repeats import SAME_CALL_LIMIT, SAME_ERROR_LIMIT
from runs.record.state import State


@dataclass(frozen=True)
class Halt:
    cause: str
    why: str


def before_request(state: State) -> Halt | None:
    limits = state.limits
    if state.step >= limits.steps:
        return Halt("step_limit", f"The run has reached its limit on steps, which is {limits.steps:,}.")
    if state.priced_usd >= limits.cost_usd:
        return Halt(
            "cost_limit", f"The run has cost ${state.priced_usd.normalize():f}; its limit is ${limits.cost_usd:f}."
        )
    repeats = state.repeats
    if repeats.looping_tool is not None:
        return Halt(
            "loop",
            f"The agent has made the same call to {repeats.looping_tool or 'an unknown tool'} {SAME_CALL_LIMIT} times"
            " with the same result, and has learned nothing new in between. If the tool is meant to be asked again and"
            " again, declare polls = true.",
        )
    if repeats.error_steps >= SAME_ERROR_LIMIT:
        tool = repeats.error_tool or "The agent's call"
        return Halt(
            "same_error", f"{tool} has failed in the same way at {repeats.error_steps} steps, despite a warning."
        )
    return None


def before_call(state: State, call: int) -> Halt | None:
    if call >= 0 and state.tool_calls - state.reply_calls + call >= state.limits.tool_calls:
        return Halt(
            "tool_call_limit", f"The run has reached its limit on tool calls, which is {state.limits.tool_calls:,}."
        )
    return None
