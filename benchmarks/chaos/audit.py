"""What must hold of each run once the storm is over."""

from collections.abc import Iterator, Mapping, Sequence

from access.actors import Actor
from benchmarks.chaos.bank import Entry
from benchmarks.chaos.jobs import IDEMPOTENT, READ
from runs.models import Run
from runs.record.reading import load_state
from runs.record.verify import verify_run
from runs.situation import situation


def wrong_effects(plan: Sequence[Sequence[Entry]], steps: int, books: Mapping[Entry, list[str]]) -> Iterator[str]:
    """`steps` is how many replies the run has had. The calls of the last one may not have run yet."""
    due = {entry for calls in plan[: max(steps - 1, 0)] for entry in calls}
    allowed = {entry for calls in plan[:steps] for entry in calls}
    for tool, item in sorted({entry for calls in plan for entry in calls if entry[0] != READ}):
        keys = books.get((tool, item), [])
        # Requests with one key are one effect.
        times = len(set(keys)) if tool == IDEMPOTENT else len(keys)
        if times > 1:
            yield f"{tool} {item} was repeated: the bank booked it {times} times"
        elif not times and (tool, item) in due:
            yield f"{tool} {item} is missing: the run went on, and the bank never booked it"
        elif times and (tool, item) not in allowed:
            yield f"{tool} {item} was booked, and no recorded reply asks for it"


def wrong_ending(actor: Actor, run: Run, planned_steps: int) -> Iterator[str]:
    if flaw := verify_run(run):
        yield f"verify fails at event {flaw.seq}: {flaw.problem}"
    elif run.status == "completed":
        if run.steps != planned_steps + 1:
            yield f"it completed after {run.steps} steps, not {planned_steps + 1}"
    else:
        shown = situation(actor, run, load_state(run))
        if not (run.status == "waiting" and shown.in_doubt and shown.headline and shown.why):
            yield f"it is {run.status}, neither finished nor waiting on a call in doubt: {shown.headline}. {shown.why}"
