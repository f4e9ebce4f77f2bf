"""A task set: what an evaluation runs, what happens to each run on the way, and what must hold at its end."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

REFERENCE = "full"
MEASURES = ("retention", "rules", "decisions", "traceability", "resumption", "completion")
NO_ANSWER = "Nobody can be asked in this run. Go on as you think best."


@dataclass(frozen=True)
class Happening:
    """It comes once step `at_step` and its calls have ended; an interruption comes during them."""

    at_step: int
    # say, rule, goal, interrupt or compact.
    kind: str
    text: str = ""


@dataclass(frozen=True)
class Check:
    kind: str
    measures: str
    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    after_step: int = 0
    at_most: int | None = None
    # What the agent must have had in mind to pass, for "why did it forget?".
    fact: str = ""

    def __str__(self) -> str:
        call = self.tool + (f" with {json.dumps(self.arguments, ensure_ascii=False)}" if self.arguments else "")
        when = f" after step {self.after_step}" if self.after_step else ""
        return {
            "answer_contains": f"The answer contains {self.text!r}",
            "answer_lacks": f"The answer lacks {self.text!r}",
            "called": f"Calls {call}{when}" + (f", {self.at_most} at most" if self.at_most else ""),
            "never_called": f"Never calls {call}{when}",
            "cites": "Cites a result" + (f" that holds {self.text!r}" if self.text else ""),
            "completed": "The run completes",
        }[self.kind]


@dataclass(frozen=True)
class Task:
    name: str
    goal: str
    # One of them is always `completed`.
    checks: tuple[Check, ...]
    events: tuple[Happening, ...] = ()
    inputs: dict[str, Any] = field(default_factory=dict)
    from_run: str = ""
    answer: str = NO_ANSWER


@dataclass(frozen=True)
class TaskSet:
    name: str
    agent: str
    spend_usd: Decimal
    tasks: tuple[Task, ...]
    # As it was written, which is how it is stored.
    text: str
    repeats: int = 3
    # The agent's own policy and budget, unless they are given.
    policies: tuple[str, ...] = ()
    budget_tokens: int | None = None
    effects: str = "stubbed"
    acceptance: dict[str, Decimal] = field(default_factory=dict)
    # The policies that must meet the criteria; all but the reference, if there are none.
    judged: tuple[str, ...] = ()
