"""One storm on the database that Django is set up for, and its figures."""

import os
import time
from collections import Counter
from dataclasses import dataclass

from agentops.demo.standin import StandIn
from benchmarks.chaos import audit, jobs
from benchmarks.chaos.bank import Bank, open_bank
from benchmarks.chaos.operating import Operator
from benchmarks.chaos.storm import Storm
from benchmarks.chaos.victims import PLACES
from benchmarks.chaos.witness import Witness
from runs.models import Run
from runs.record.reading import stored


@dataclass(frozen=True)
class Findings:
    figures: dict[str, int]
    violations: list[str]


def run_trial(kills: int, seed: int, planted: tuple[str, ...]) -> Findings:
    began, brain, witness = time.monotonic(), jobs.Brain(seed), Witness()
    lying = "lying-operator" in planted
    with open_bank() as bank, StandIn(brain) as model:
        os.environ.update(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY=model.api_key)
        operator = Operator(bank, witness, lying)
        storm = Storm(operator, witness, brain, seed)
        storm.rage(kills, enough=lambda: not lying or operator.verdicts.total() > 0)

    runs = list(Run.objects.select_related("workspace").order_by("pk"))
    if "lost-event" in planted:
        stored(runs[0]).filter(seq=runs[0].head_seq).delete()
    violations = storm.violations + [f"{uid}: it is gone" for uid in operator.jobs.keys() - {run.uid for run in runs}]
    for run in runs:
        faults = [
            *witness.lost(run),
            *audit.wrong_effects(jobs.plan(seed, operator.jobs[run.uid]), run.steps, bank.books),
            *audit.wrong_ending(operator.actor, run, jobs.STEPS),
        ]
        violations += [f"{run.uid}: {fault}" for fault in faults]
    figures = _figures(runs, storm, operator, witness, bank)
    return Findings(figures | {"Violations": len(violations), "Seconds": round(time.monotonic() - began)}, violations)


def _figures(runs: list[Run], storm: Storm, operator: Operator, witness: Witness, bank: Bank) -> dict[str, int]:
    statuses = Counter(run.status for run in runs)
    kinds = Counter(kind for run in runs for kind in stored(run).values_list("kind", flat=True))
    once = [len(keys) for (tool, _), keys in bank.books.items() if tool in jobs.ONCE]
    retried = [len(keys) - 1 for (tool, _), keys in bank.books.items() if tool == jobs.IDEMPOTENT]
    return {
        "Kills of a worker that held a run": storm.hits.total(),
        **{f"&nbsp;&nbsp;{place}": storm.hits[place] for place in PLACES},
        "Other kills, not counted": storm.misses,
        "Runs": len(runs),
        "&nbsp;&nbsp;completed": statuses["completed"],
        "&nbsp;&nbsp;waiting on a call in doubt": statuses["waiting"],
        "Compactions": sum(run.compactions for run in runs),
        "Events": kinds.total(),
        "&nbsp;&nbsp;witnessed as committed": sum(witness.count(run.uid) for run in runs),
        "`once` effects at the bank": len(once),
        "&nbsp;&nbsp;repeated": sum(times > 1 for times in once),
        "Idempotent requests sent again": sum(retried),
        "Doubts settled by a tool's check": kinds["call_checked"],
        "Doubts settled by the operator: it happened": operator.verdicts["happened"],
        "Doubts settled by the operator: run it again": operator.verdicts["run_again"],
    }
