"""A resume drill: rebuilds the working set from every checkpoint of a run, and calls nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from access.actors import Actor
from access.errors import Conflict, Refusal
from compaction.messages import steps_of
from compaction.policies import load_policy
from compaction.wire import shown_reply
from evidence.clearance import require_clearance
from evidence.reading import Texts
from runs.agents.effective import definition_for
from runs.agents.versions import find_version
from runs.finding import find_run
from runs.models import Checkpoint, Run
from runs.record.fold import apply
from runs.record.prompts import Prompt
from runs.record.reading import events_between, of_lineage
from runs.record.state import STATE_VERSION, State, decode_state
from runs.record.task import lost_essential
from runs.record.verify import verify_version

_PAGE = 200


@dataclass(frozen=True)
class Failure:
    seq: int
    reason: str
    problem: str


@dataclass(frozen=True)
class Drill:
    run: Run
    checkpoints: int
    failures: list[Failure]


def drill(actor: Actor, run_id: str, on_progress: Callable[[int, int], None] = lambda done, total: None) -> Drill:
    """One pass over the record, so its cost is that of reading the run once."""
    run = find_run(actor, run_id)
    if run.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so it cannot be resumed.")
    require_clearance(actor, run.label, f"Run {run_id}")
    walk = _Walk(run)
    count, failures = 0, []
    for checkpoint in _checkpoints(run):
        count += 1
        try:
            problem = walk.problem_at(checkpoint)
        except (Refusal, ValueError) as error:
            problem = str(error)
        if problem:
            failures.append(Failure(checkpoint.seq, checkpoint.reason, problem))
        on_progress(checkpoint.seq, run.head_seq)
    return Drill(run, count, failures)


def _checkpoints(run: Run) -> Iterator[Checkpoint]:
    all_of_them = Checkpoint.objects.filter(of_lineage(run), version=STATE_VERSION, seq__lte=run.head_seq)
    after = 0
    while page := list(all_of_them.filter(seq__gt=after).order_by("seq")[:_PAGE]):
        yield from page
        after = page[-1].seq


class _Walk:
    def __init__(self, run: Run) -> None:
        self._run, self._texts, self._state = run, Texts(run.workspace), State()
        self._prompt = Prompt(run, self._texts)
        self._agent_problems: dict[tuple[int, str], str | None] = {}

    def problem_at(self, checkpoint: Checkpoint) -> str | None:
        self._texts.forget()
        for event in events_between(self._run, self._state.seq, checkpoint.seq):
            apply(self._state, event)
            self._prompt.follow(event)
        try:
            state = decode_state(bytes(checkpoint.state))
        except msgspec.DecodeError:
            return "Its state cannot be read."
        if state != self._state:
            return "Its state differs from the fold of the events."
        if not state.epoch or state.reopening:
            # Inside the commit that makes a prompt; a resume starts at that commit's end.
            return None
        return self._agent_problem(state) or self._evidence_problem(state) or self._request_problem(state)

    def _agent_problem(self, state: State) -> str | None:
        if (key := (state.agent_version, state.policy)) not in self._agent_problems:
            load_policy(state.policy, definition_for(self._run, state).context)
            problem = verify_version(self._run.workspace, find_version(self._run.workspace, state.agent, key[0]))
            self._agent_problems[key] = problem and f"Version {state.agent_version} of its agent: {problem}."
        return self._agent_problems[key]

    def _evidence_problem(self, state: State) -> str | None:
        lost = lost_essential(state, self._texts)
        return lost and f"Evidence {lost}, without which the agent cannot go on, has been erased."

    def _request_problem(self, state: State) -> str | None:
        self._prompt.encoded()
        first, *results = steps_of(self._prompt.messages)[-1]
        asked = len(shown_reply(first, self._texts).tool_calls) if first.kind == "reply" else 0
        answered = [*(result.call or 0 for result in results), *(c.call for c in state.open_calls if c.call >= 0)]
        if sorted(answered) != list(range(asked)):
            return "Its prompt has a result without its call, or a call that would get no result."
        return None
