"""What each run is meant to do, and the provider that asks for it."""

import re
import time
from pathlib import Path
from typing import Any

from agentops.demo.standin import Answer, Call, StandIn
from benchmarks.chaos.bank import Entry

# The last asks again for the first payment, which the ledger must answer.
_CALLS = (("pay", 1), ("notify", 2), ("statement", 3), ("pay", 4), ("pay", 1))
STEPS = len(_CALLS)
THINKING_SECONDS = 0.1
# Where a run can be held: in the model call of step 2, and in each kind of `once` tool before its effect.
MODEL_CALL, PAYMENT, NOTICE = "J{}-thinking", "J{}-1", "J{}-2"


def plan(job: int) -> list[list[Entry]]:
    return [[(tool, f"J{job}-{number}")] for tool, number in _CALLS]


class Provider(StandIn):
    def __init__(self, gates: Path) -> None:
        super().__init__(self._think, latency=THINKING_SECONDS)
        self._gates = gates
        self.jobs_seen: set[int] = set()

    def recover(self) -> None:
        self._faults.clear()

    def _think(self, request: dict[str, Any]) -> Answer:
        job = int(re.findall(r"books of job (\d+)\.", str(request["messages"]))[0])
        self.jobs_seen.add(job)
        done = sum(message["role"] == "assistant" for message in request["messages"])
        gate = self._gates / MODEL_CALL.format(job)
        if done == 1 and gate.exists():
            gate.with_suffix(".reached").touch()
            while gate.exists():
                time.sleep(0.02)
        if done == STEPS:
            return Answer("The books are closed.", "Nothing is left.")
        return Answer("", "On to the next.", [Call(tool, {"item": item}) for tool, item in plan(job)[done]])
