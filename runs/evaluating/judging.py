"""Checking a trial's run, from its record alone."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from compaction.messages import as_text, render
from compaction.wire import read_reply
from evidence.reading import Texts
from runs.agents.definition import BUILTIN_TOOL_NAMES, Definition
from runs.evaluating.models import FAILED, PASSED, Trial
from runs.evaluating.tasksets import Check, Task
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, load_state, stored
from runs.record.sources import is_source
from runs.situation import describe_cause

_REFERENCE = re.compile(r"ev_[a-z2-7]{12}")


@dataclass(frozen=True)
class _Call:
    # Of the trial's own run; for a subtask's call, the step that delegated.
    step: int
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class _Miss:
    what: str
    # Where it went wrong, if not at the run's last step.
    step: int | None = None


def judge(trial: Trial, task: Task, run: Run, definition: Definition) -> None:
    """Fills in the trial's results, and saves nothing."""
    record = _Record(run, definition)
    unmet = task.events[trial.events_done :]
    trial.measures, trial.failures = {}, []
    for check in task.checks:
        miss = record.miss(check)
        if check.kind == "completed" and unmet and not miss:
            miss = _Miss(f"It ended at step {run.steps}, before the event at step {unmet[0].at_step}.")
        trial.measures[check.measures] = trial.measures.get(check.measures, True) and not miss
        if miss:
            step = miss.step or run.steps
            # A run that was stopped short has not forgotten what it never came to.
            fact = check.fact if miss.step or run.status == "completed" else ""
            said = {"check": str(check), "what": miss.what, "fact": fact}
            trial.failures.append({"measures": check.measures, "step": step, **said})
    trial.outcome = FAILED if trial.failures else PASSED
    trial.repeated_work, trial.peak_tokens = record.repeated_work(), record.peak_tokens()


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _with_strings(text: str) -> str:
    """JSON escapes what a check's text has plainly."""
    return _plain("\n".join([text, *_strings(_json(text))]))


class _Record:
    def __init__(self, run: Run, definition: Definition) -> None:
        self.run, self.definition, self.state, self.texts = run, definition, load_state(run), Texts(run.workspace)
        kinds = (e.ModelReplied, e.ToolResult, e.FindingMade, e.SubtaskStarted)
        self.own = decoded(stored(run, *kinds).order_by("seq"))
        self.events = [(event.step, event) for event in self.own]
        for event in self.own:
            if isinstance(started := event.payload, e.SubtaskStarted):
                for child in run.offspring.filter(uid=started.run):
                    self.events += [(event.step, theirs) for theirs in decoded(stored(child, *kinds).order_by("seq"))]

    def miss(self, check: Check) -> _Miss | None:
        if check.kind in ("called", "never_called"):
            return self._missed_call(check)
        if self.run.status != "completed":
            return _Miss(f"The run did not complete: {describe_cause(self.run.cause)}.")
        if check.kind == "answer_contains" and _plain(check.text) not in self.answer:
            return _Miss("It does not.")
        if check.kind == "answer_lacks" and _plain(check.text) in self.answer:
            return _Miss("It has it.")
        if check.kind == "cites" and not any(_plain(check.text) in source for source in self.cited):
            return _Miss("No result that it cites holds that." if self.cited else "It cites no result of this run.")
        return None

    def _missed_call(self, check: Check) -> _Miss | None:
        steps = sorted(
            call.step
            for call in self.calls
            if call.tool == check.tool
            and call.step > check.after_step
            and all(name in call.arguments and call.arguments[name] == it for name, it in check.arguments.items())
        )
        most = 0 if check.kind == "never_called" else check.at_most
        if most is not None and len(steps) > most:
            return _Miss(f"It did{' again' * bool(most)} at step {steps[most]}.", steps[most])
        return _Miss("It never did.") if check.kind == "called" and not steps else None

    @cached_property
    def calls(self) -> list[_Call]:
        replies = [(step, event.evidence or "") for step, event in self.events if event.kind == e.ModelReplied.KIND]
        self.texts.preload(ref for _, ref in replies)
        calls = []
        for step, ref in replies:
            for call in read_reply(ref, self.texts).tool_calls:
                tool, given = self.definition.tools.get(call.function.name), _json(call.function.arguments)
                arguments = (tool.defaults if tool else {}) | (given if isinstance(given, dict) else {})
                calls.append(_Call(step, call.function.name, arguments))
        return calls

    @cached_property
    def answer(self) -> str:
        state = self.state
        spans = [state.result, state.deliverable.span if state.deliverable else None]
        texts = [read_reply(state.reply or "", self.texts).content, *(render([s], self.texts) for s in spans if s)]
        return "\n".join(map(_with_strings, texts))

    @cached_property
    def cited(self) -> list[str]:
        refs = set(_REFERENCE.findall(self.answer))
        for event in self.own:
            if isinstance(event.payload, e.FindingMade):
                refs.update(span.ref for span in event.payload.cited)
        sources = [event.evidence or "" for _, event in self.events if event.evidence in refs and is_source(event)]
        return [_with_strings(as_text(self.texts(ref) or b"")) for ref in sources]

    def repeated_work(self) -> int:
        """Calls that gave what they had given before, or that the ledger answered. A passing fault may be retried."""
        results = [it for _, event in self.events if isinstance(it := event.payload, e.ToolResult)]
        return sum(
            bool(result.repeats or result.earlier)
            for result in results
            if result.tool not in BUILTIN_TOOL_NAMES and result.outcome != "passing"
        )

    def peak_tokens(self) -> int:
        replies = [it for _, event in self.events if isinstance(it := event.payload, e.ModelReplied)]
        return max((reply.usage.input_tokens for reply in replies if reply.usage), default=0)
