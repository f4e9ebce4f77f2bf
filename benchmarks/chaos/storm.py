"""Keeps workers busy and kills them, until enough kills have hit a run; then lets the runs end."""

import random
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import wait

from benchmarks.chaos.jobs import Brain
from benchmarks.chaos.operating import Operator
from benchmarks.chaos.victims import Victim
from benchmarks.chaos.witness import Witness
from runs.engine import leases
from runs.models import Run

# Two, so that they race for leases and one commits while the other dies.
WORKERS = 2
# Enough that the workers have something to do while some wait for the operator.
ACTIVE_RUNS = 3
ROUND_SECONDS = 0.1
# Longer than a lease, which a run may have to wait out.
PATIENCE_SECONDS = 60
# Far above what a loaded machine needs. It only ends a storm in which runs move and never finish.
MAX_SECONDS_A_KILL = 5


class Storm:
    def __init__(self, operator: Operator, witness: Witness, brain: Brain, seed: int) -> None:
        self._operator, self._witness, self._brain = operator, witness, brain
        self._rng = random.Random(seed)
        self._victims: list[Victim] = []
        self.hits: Counter[str] = Counter()
        self.misses = 0
        self.violations: list[str] = []

    def rage(self, kills: int, enough: Callable[[], bool]) -> None:
        """It goes on past `kills` while `enough` is false."""
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS + kills * MAX_SECONDS_A_KILL
        heads: dict[str, int] = {}
        moved_at = time.monotonic()

        def killing() -> bool:
            return self.hits.total() < kills or not enough()

        try:
            while not self.violations:
                moving = self._operator.look_round()
                if killing():
                    for _ in range(ACTIVE_RUNS - sum(run.status != "waiting" for run in moving)):
                        self._operator.start_run()
                elif not moving:
                    return
                if (latest := {run.uid: run.head_seq for run in moving}) != heads:
                    heads, moved_at = latest, time.monotonic()
                if time.monotonic() > min(deadline, moved_at + PATIENCE_SECONDS):
                    self.violations.append(f"The runs got no further, after {self.hits.total():,} kills.")
                self._round(killing)
        finally:
            for victim in self._victims:
                victim.kill()

    def _round(self, killing: Callable[[], bool]) -> None:
        end = time.monotonic() + ROUND_SECONDS
        while (now := time.monotonic()) < end and not self.violations:
            while len(self._victims) < WORKERS:
                self._victims.append(Victim(self._witness, self._rng))
            wake = min(end, *(victim.due for victim in self._victims)) if killing() else end
            wait([victim.pipe for victim in self._victims], max(0, wake - now))
            for victim in list(self._victims):
                alive = victim.listen()
                if not alive or (victim.due <= time.monotonic() and killing()):
                    self._kill(victim)

    def _kill(self, victim: Victim) -> None:
        self._victims.remove(victim)
        if not victim.kill():
            self.violations.append("A worker ended by itself; its traceback is above.")
            return
        # The database says whether it held a run: it may have given the lease back and not yet told us.
        run = Run.objects.filter(uid=victim.run or "", fence=victim.fence).first()
        if run and leases.holder(run) == "dead":
            self._witness.see(run)
            self.hits[victim.place(*self._brain.asked.get(self._operator.jobs[run.uid], (0, False)))] += 1
        else:
            self.misses += 1
