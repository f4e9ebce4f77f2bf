"""What each run is meant to do, and the stand-in's brain that asks for it."""

import random
import re
import time
from functools import cache
from typing import Any

from agentops.demo.standin import Answer, Call
from benchmarks.chaos.bank import Entry

STEPS = 24
ONCE = ("pay", "notify")
READ, IDEMPOTENT = "statement", "register"
_WEIGHTS = {READ: 8, IDEMPOTENT: 2, "export": 2, "pay": 4, "notify": 3}
THINKING_SECONDS = 0.004


def goal(job: int) -> str:
    return f"Close the books of job {job}."


@cache
def plan(seed: int, job: int) -> list[list[Entry]]:
    """The calls of each step. Some ask again for a `once` effect that is done, which the ledger must answer."""
    rng = random.Random(f"{seed}/{job}")
    steps: list[list[Entry]] = []
    done: list[Entry] = []
    for step in range(1, STEPS + 1):
        tools = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=rng.choice((1, 1, 2)))
        steps.append([(tool, f"J{job}-S{step}-{n}") for n, tool in enumerate(tools)])
        again = [done.pop(rng.randrange(len(done)))] if done and rng.random() < 0.2 else []
        done += [entry for entry in steps[-1] if entry[0] in ONCE]
        steps[-1] += again
    return steps


class Brain:
    """It finds its place from the request alone, so a step that is asked for again gets the same answer."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        # When each job's latest request arrived, and whether it was for a summary.
        self.asked: dict[int, tuple[float, bool]] = {}

    def __call__(self, request: dict[str, Any]) -> Answer:
        said = [(message["role"], message["content"] or "") for message in request["messages"]]
        job = int(next(found[1] for _, text in said if (found := re.search(r"books of job (\d+)\.", text))))
        for_summary = said[-1][1].startswith("[Summary request]")
        self.asked[job] = (time.monotonic(), for_summary)
        time.sleep(THINKING_SECONDS)
        if for_summary:
            return Answer("Worked through the list.")
        done = max((int(text[5:]) for role, text in said if role == "assistant" and text[:5] == "Step "), default=0)
        if done == STEPS:
            return Answer("The books are closed.", "Nothing is left.")
        calls = [Call(tool, {"item": item}) for tool, item in plan(self._seed, job)[done]]
        return Answer(f"Step {done + 1}", "On to the next.", calls)
