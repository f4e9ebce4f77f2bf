"""A seeded storm: crashes, stalled workers, lost and doubled wake-ups, faults of the API and people, in any order.

Everything happens on one thread, between commits, so a seed always gives the same storm.
"""

import random
from collections import Counter
from contextlib import suppress
from string import ascii_lowercase

import pytest

from access.errors import Conflict
from runs import actions, curating
from runs.engine import crashpoints, leases, sweeper
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import Run
from runs.record.prompts import request_at_step
from runs.record.state import ACTIVE, RESUMABLE
from runs.record.verify import verify_run
from runs.review import approvals
from runs.situation import call_in_doubt
from runs.tools.processes import Outcome
from tests.support.agents import RULE, budget, call
from tests.support.deepseek import validate

API_FAULTS = ("429", "503", "402", "error-event", "cut-mid-call", "reasoning-only")
STEPS = 14


class Crash(BaseException):
    """Like SIGKILL, nothing in the engine catches it."""


class Storm:
    def __init__(self, lab, seed):
        self.lab, self.rng = lab, random.Random(seed)
        self.paid, self.approved, self.seen = Counter(), set(), Counter()
        self.stalled = 0
        self.history = []
        steps = [
            [
                call("look", what=f"t{n}"),
                call("pay", invoice=f"I-{n}", amount=2000 if n % 4 == 0 else 10),
                call("pay", invoice=f"I-{n // 2}", amount=2000 if n // 2 % 4 == 0 else 10),
            ]
            for n in range(STEPS)
        ]
        self.run = lab.start(*steps, tables=budget(5000), tools={"pay": 'approval = { when = "amount > 1000" }'})

    def call(self, tool, arguments, context):
        """The receiving side."""
        if tool.name != "pay":
            return Outcome("ok", f"{arguments['what']} is in order. ".encode() * 60, "text/plain")
        assert arguments["amount"] <= 1000 or arguments["invoice"] in self.approved
        self.paid[arguments["invoice"]] += 1
        return Outcome("timeout" if self.rng.random() < 0.1 else "ok", b"paid", "text/plain")

    def disturb(self, point):
        chance = self.rng.random()
        if chance < 0.04:
            self.seen["crash"] += 1
            raise Crash
        if chance < 0.07 and self.stalled < 2:
            self.seen["stall"] += 1
            self.lapse()
            self.stalled += 1
            try:
                self.wake()
                self.person()
            finally:
                self.stalled -= 1
        elif chance < 0.10:
            self.seen["doubled wake-up"] += 1
            self.wake()
        elif chance < 0.16:
            self.person()
        elif chance < 0.19:
            self.seen["fault"] += 1
            self.lab.model.inject(self.rng.choice(API_FAULTS))

    def lapse(self):
        Run.objects.filter(lease_until_ms__gt=0).update(lease_until_ms=1)

    def wake(self):
        if lease := leases.acquire(self.run.uid):
            try:
                drive(lease, Conduct(runner=self, slice_steps=self.rng.randint(1, 5)))
            except Crash:
                Run.objects.filter(fence=lease.fence, lease_until_ms__gt=0).update(lease_until_ms=1)

    def person(self):
        actor, run = self.lab.actor, self.lab.fresh(self.run)
        state = self.lab.state(run)
        with suppress(Conflict):
            # An honest operator: nothing is settled while a stalled worker might still act.
            if (doubt := call_in_doubt(run, state)) and not self.stalled:
                happened = any(f'"{invoice}"' in self.lab.text(doubt.arguments.ref) for invoice in self.paid)
                actions.settle(actor, run.uid, doubt.started, "happened" if happened else "run_again")
            elif waiting := state.calls("awaiting"):
                request = self.rng.choice(waiting)
                self.approved.add(self.lab.text(request.arguments.ref).split('"')[3])
                approvals.approve(actor, run.uid, request.request)
            elif state.status in RESUMABLE:
                actions.resume(actor, run.uid)
            elif state.status in ACTIVE:
                act, *words = self.rng.choice(
                    [(actions.pause,), (curating.request_compaction,), (curating.say, "Go on.")]
                )
                act(actor, run.uid, *words)

    def check(self):
        run = self.lab.fresh(self.run)
        events = self.lab.events(run)
        assert events[: len(self.history)] == self.history
        assert verify_run(run) is None
        assert set(self.paid.values()) <= {1}
        assert run.cause not in ("internal_error", "loop", "context_budget"), self.lab.why(run)
        self.history = events


@pytest.mark.parametrize("seed", range(8))
def test_the_invariants_hold_through_a_storm(lab, monkeypatch, seed):
    # References count as tokens, so random ones would move the compactions from one try to the next.
    letters = random.Random(seed)
    monkeypatch.setattr("evidence.writing.new_id", lambda _: "ev_" + "".join(letters.choices(ascii_lowercase, k=12)))
    storm = Storm(lab, seed)
    monkeypatch.setattr(crashpoints, "watchers", [storm.disturb])
    monkeypatch.setattr("runs.engine.requests._backoff_ms", lambda state, fault: 0)
    monkeypatch.setattr(sweeper, "NUDGE_MS", 0)

    for _ in range(300):
        # Nobody listens for wake-ups here, so each is lost, and only the sweeper finds the run.
        if sweeper.sweep():
            storm.wake()
        else:
            storm.person()
        storm.check()
        if (run := lab.fresh(storm.run)).status == "completed":
            break

    assert run.status == "completed"
    assert storm.paid == {f"I-{n}": 1 for n in range(STEPS)}
    assert storm.seen["crash"] + storm.seen["stall"] > 0
    requests = [request_at_step(run, step + 1) for step in range(run.steps)]
    assert all(request.exact and RULE in validate(request.body) for request in requests)
