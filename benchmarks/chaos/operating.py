"""The operator: starts runs, and settles calls in doubt from the bank's books."""

import json
import time
from collections import Counter
from pathlib import Path

from access.actors import command_line_actor
from benchmarks.chaos import jobs
from benchmarks.chaos.bank import Bank
from benchmarks.chaos.witness import Witness
from evidence.reading import open_evidence
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.models import Run
from runs.record.reading import load_state
from runs.situation import call_in_doubt

# The doubts of every fifth run are left unanswered, so that some runs end waiting.
IGNORED_EVERY = 5
# As a person would, it leaves the dead worker's tool process time to end before it looks at the books.
REACTION_SECONDS = 0.3


class Operator:
    def __init__(self, bank: Bank, witness: Witness, lying: bool) -> None:
        self._bank, self._witness, self._lying = bank, witness, lying
        self.actor = command_line_actor()
        self.jobs: dict[str, int] = {}
        self.verdicts: Counter[str] = Counter()
        self._noticed: dict[str, float] = {}
        self._left_alone: set[str] = set()
        deploy(self.actor, read_folder(Path(__file__).parent / "clerk"))

    def start_run(self) -> None:
        job = len(self.jobs) + 1
        run = actions.start_run(self.actor, "clerk", jobs.goal(job), {"bank_port": self._bank.port})
        self.jobs[run.uid] = job
        self._witness.see(run)

    def look_round(self) -> list[Run]:
        """Answers what it can, and returns the runs that may still move."""
        watched = Run.objects.filter(uid__in=self.jobs.keys() - self._left_alone)
        moving = []
        for run in watched.select_related("workspace"):
            self._witness.see(run)
            answerable = run.status == "waiting" and self.jobs[run.uid] % IGNORED_EVERY
            if run.status in ("queued", "running") or (answerable and self._settle(run)):
                moving.append(run)
            else:
                self._left_alone.add(run.uid)
        return moving

    def _settle(self, run: Run) -> bool:
        """False if it waits for something other than a verdict."""
        if time.monotonic() - self._noticed.setdefault(run.uid, time.monotonic()) < REACTION_SECONDS:
            return True
        del self._noticed[run.uid]
        call = call_in_doubt(run, load_state(run))
        if call is None or call.arguments is None:
            return False
        item = json.loads(open_evidence(self.actor, call.arguments.ref).read())["item"]
        verdict = "happened" if self._bank.has_booked(call.tool, item) != self._lying else "run_again"
        self._witness.see(actions.settle(self.actor, run.uid, call.started, verdict, "From the bank's books."))
        self.verdicts[verdict] += 1
        return True
