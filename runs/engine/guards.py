"""The limits that halt a run. Pure functions of its state."""

from dataclasses import dataclass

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
    return None


def before_call(state: State, call: int) -> Halt | None:
    if state.tool_calls - state.reply_calls + call >= state.limits.tool_calls:
        return Halt(
            "tool_call_limit", f"The run has reached its limit on tool calls, which is {state.limits.tool_calls:,}."
        )
    return None
