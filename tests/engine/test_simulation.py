"""Seeded storms: crashes, stalled workers, lost and doubled wake-ups, faults of the API and people, in any order.

Everything happens on one thread, between commits, so a seed always gives the same storm.
`STORM_SEEDS=100-199` tries other seeds.
"""

import json
import os
import random
import time
from collections import Counter
from contextlib import suppress
from string import ascii_lowercase

import pytest

from access.errors import Conflict
from agentops.demo.standin import Answer
from runs import actions, curating
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.clock import now_ms
from runs.engine import crashpoints, leases, relatives, sweeper
from runs.engine.driver import drive
from runs.engine.session import Conduct
from runs.models import SUBTASK, InboxItem, Run
from runs.operating import bulk, effects, forking, holds, revising, rollback
from runs.operating.drill import drill
from runs.operating.moving import Move
from runs.record import events as e
from runs.record.ledger import deed_of, idempotency_key
from runs.record.prompts import request_at_step
from runs.record.reading import load_state
from runs.record.state import ACTIVE, FINAL, RESUMABLE
from runs.record.verify import verify_run
from runs.review import approvals, items
from runs.situation import CAUSES, call_in_doubt
from runs.tools.processes import Outcome
from tests.support.agents import REFUND, RULE, budget, call, script
from tests.support.deepseek import validate

API_FAULTS = ("429", "503", "402", "error-event", "cut-mid-call", "reasoning-only")
STEPS = 14
APPROVAL = 'approval = { when = "amount > 1000" }'
FAMILY = """
[inbox]
ask = true
[subtasks.payer]
description = "Payments"
instructions = "child.md"
tools = ["look", "pay"]
result = "result.json"
"""
MOVES = (Move(version=1), Move(version=2), Move(model="deepseek-v4-pro"), Move(policy="mask"), Move(endpoint="spare"))
MOST_BRANCHES = 3
STORMY_TURNS = 60


def seeds(*usual):
    first, _, last = os.environ.get("STORM_SEEDS", "").partition("-")
    return range(int(first), int(last or first) + 1) if first else usual


class Crash(BaseException):
    """Like SIGKILL, nothing in the engine catches it."""


class Storm:
    """The weather. A subclass has the runs, the receiving side and the people."""

    def __init__(self, lab, seed):
        self.lab, self.actor, self.rng = lab, lab.actor, random.Random(seed)
        self.paid, self.seen = Counter(), Counter()
        self.stalled = 0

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
                self.wake(self.some_run())
                self.person()
            finally:
                self.stalled -= 1
        elif chance < 0.10:
            self.seen["doubled wake-up"] += 1
            self.wake(self.some_run())
        elif chance < 0.16:
            self.person()
        elif chance < 0.19:
            self.seen["fault"] += 1
            self.lab.model.inject(self.rng.choice(API_FAULTS))

    def lapse(self):
        Run.objects.filter(lease_until_ms__gt=0).update(lease_until_ms=1)

    def wake(self, uid):
        if lease := leases.acquire(uid):
            try:
                drive(lease, Conduct(runner=self, slice_steps=self.rng.randint(1, 5)))
            except Crash:
                Run.objects.filter(uid=uid, fence=lease.fence, lease_until_ms__gt=0).update(lease_until_ms=1)


class OneRun(Storm):
    def __init__(self, lab, seed):
        super().__init__(lab, seed)
        self.approved, self.history = set(), []
        steps = [
            [
                call("look", what=f"t{n}"),
                call("pay", invoice=f"I-{n}", amount=2000 if n % 4 == 0 else 10),
                call("pay", invoice=f"I-{n // 2}", amount=2000 if n // 2 % 4 == 0 else 10),
            ]
            for n in range(STEPS)
        ]
        self.run = lab.start(*steps, tables=budget(5000), tools={"pay": APPROVAL})

    def call(self, tool, arguments, context):
        """The receiving side."""
        if tool.name != "pay":
            return Outcome("ok", f"{arguments['what']} is in order. ".encode() * 60, "text/plain")
        assert arguments["amount"] <= 1000 or arguments["invoice"] in self.approved
        self.paid[arguments["invoice"]] += 1
        return Outcome("timeout" if self.rng.random() < 0.1 else "ok", b"paid", "text/plain")

    def some_run(self):
        return self.run.uid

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


def pay(invoice):
    return call("pay", invoice=invoice, amount=2000 if "big" in invoice else 10)


def delegate(goal):
    return call("delegate", subtask="payer", goal=goal)


class Family(Storm):
    """A run with subtasks and questions, its forks and its new versions, under operators who try everything."""

    def __init__(self, lab, seed):
        super().__init__(lab, seed)
        self.refunded, self.approved, self.allowed = Counter(), Counter(), {}
        self.keys, self.wrongs, self.histories, self.log = set(), [], {}, []
        lab.folder.mkdir()
        (lab.folder / "child.md").write_text("You are a subtask.")
        (lab.folder / "result.json").write_text('{"type": "object"}')
        lab.start(
            [call("look", what="a"), pay("A")],
            [call("ask", kind="exception", text="No order"), call("look", what="b")],
            [delegate("north"), delegate("south")],
            [call("ask", kind="question", text="Which account?"), pay("big-B")],
            [pay("A"), pay("north"), call("look", what="c"), pay("C")],
            [call("look", what="d"), delegate("west")],
            [call("look", what="e"), pay("big-B"), pay("D")],
            tables=FAMILY + REFUND + "approval = { when = \"invoice == 'A'\" }\n" + budget(6000),
            tools={"pay": APPROVAL + '\nundo = "refund"'},
        )
        (lab.folder / "instructions.md").write_text("You keep the books, with care.")
        deploy(self.actor, read_folder(lab.folder))
        self.parent_brain, lab.brain = lab.brain, self.think

    def think(self, request):
        if "You are a subtask." not in request["messages"][0]["content"]:
            return self.parent_brain(request)
        goal = request["messages"][1]["content"].split()[0]
        if goal == "west" and self.rng.random() < 0.6:
            return Answer("I give up.", "There is no way.")
        own = [pay("shared"), pay("big-south" if goal == "south" else "A")]
        return script([call("look", what=goal), pay(goal)], own, call("submit_result", total=1))(request)

    def call(self, tool, arguments, context):
        """The receiving side. The engine would catch a failed assertion, so it keeps a list."""
        if tool.name == "look":
            return Outcome("ok", f"{arguments['what']} is in order. ".encode() * 120, "text/plain")
        invoice = arguments["invoice"]
        self.log.append((context.run_id, "receives", tool.name, invoice))
        (self.paid if tool.name == "pay" else self.refunded)[invoice] += 1
        wrongs = {
            "a key came twice": context.idempotency_key in self.keys,
            "a stubbed run acted": Run.objects.get(uid=context.run_id).stub_ledger,
            "paid again": self.paid[invoice] > 1 + self.refunded[invoice] + [*self.allowed.values()].count(invoice),
            "refunded again": self.refunded[invoice] > self.paid[invoice],
            "not approved": "big" in invoice and self.paid[invoice] > self.approved[invoice],
        }
        self.wrongs += [(wrong, invoice) for wrong, found in wrongs.items() if found]
        self.keys.add(context.idempotency_key)
        return Outcome("timeout" if self.rng.random() < 0.1 else "ok", b"done", "text/plain")

    def runs(self, **wanted):
        return list(Run.objects.filter(**wanted).select_related("workspace").order_by("uid"))

    def some_run(self):
        return self.rng.choice(self.runs(status__in=ACTIVE) or self.runs()).uid

    def invoice_in(self, ref):
        return json.loads(self.lab.text(ref))["invoice"]

    def person(self):
        acts = {self.help: 12, self.roll_back: 4, self.fork: 2, self.move: 2, self.hold: 1, self.resume_many: 1}
        acts |= {self.end_subtask: 2, self.allow_again: 1, self.revise: 0.3, self.meddle: 2}
        (act,) = self.rng.choices(list(acts), list(acts.values()))
        with suppress(Conflict, Crash):
            act()

    def did(self, what, run=None, *details):
        self.seen[what] += 1
        self.log.append((run and run.uid, what, *details))

    def head(self):
        return self.rng.choice(self.runs(relation__in=["", "fork", "version"]))

    def point(self, run):
        return self.rng.choice([{"step": self.rng.randint(0, run.steps)}, {"seq": self.rng.randint(1, run.head_seq)}])

    def help(self):
        """Does what some run waits for."""
        for hold in holds.holds(self.actor)[:1]:
            holds.lift(self.actor, agent=hold.agent, tool=hold.tool)
        runs = self.runs()
        self.rng.shuffle(runs)
        any(self.help_with(run, load_state(run)) for run in runs)

    def help_with(self, run, state):
        if doubt := call_in_doubt(run, state):
            # An honest operator: nothing is settled while a stalled worker might still act.
            if self.stalled:
                return False
            happened = idempotency_key(run, doubt.shared, doubt.key) in self.keys
            verdict = "happened" if happened else "failed" if run.status == "cancelled" else "run_again"
            actions.settle(self.actor, run.uid, doubt.started, verdict)
        elif asked := [item for item in state.items if item.kind != "stop"]:
            self.decide(run, self.rng.choice(asked))
        elif run.status == "halted" and run.relation == SUBTASK:
            self.rng.choice([actions.rerun, actions.cancel])(self.actor, run.uid)
        elif run.status in RESUMABLE:
            actions.resume(self.actor, run.uid)
        else:
            return False
        self.did("help", run, run.status, run.cause)
        return True

    def decide(self, run, item):
        if item.kind != "approval":
            items.answer(self.actor, run.uid, item.seq, "Use account 72.")
        elif self.rng.random() < 0.2:
            approvals.reject(self.actor, run.uid, item.seq, "Not ours")
        else:
            self.approved[self.invoice_in(item.text.ref)] += item.tool == "pay"
            approvals.approve(self.actor, run.uid, item.seq)

    def bring_to_rest(self, run):
        if run.status in ACTIVE or run.cause == "subtasks":
            actions.pause(self.actor, run.uid)

    def roll_back(self):
        run = self.head() if self.rng.random() < 0.8 else self.rng.choice(self.runs())
        self.bring_to_rest(run)
        point = self.point(run)
        preview = rollback.preview(self.actor, run.uid, **point)
        undo = [effect.id for effect in preview.effects if effect.undoing and self.rng.random() < 0.5]
        drop = [each.event.seq for each in preview.decisions if each.droppable and self.rng.random() < 0.5]
        choices = {**point, "undo": undo, "drop": drop, "resume": self.rng.random() < 0.5, "seen": preview.run.head_seq}
        for _ in range(self.rng.randint(1, 2)):
            rollback.roll_back(self.actor, run.uid, **choices)
        self.did("rollback", run, choices)

    def fork(self):
        if self.seen["branch"] < MOST_BRANCHES:
            run = self.head() if self.rng.random() < 0.8 else self.rng.choice(self.runs())
            choices = {**self.point(run), "stub_effects": self.rng.random() < 0.3}
            fork = forking.fork(self.actor, run.uid, move=self.rng.choice([None, *MOVES]), **choices)
            self.did("branch", run, fork.uid, choices)

    def revise(self):
        if self.seen["branch"] < MOST_BRANCHES:
            self.bring_to_rest(run := self.head())
            self.did("branch", run, revising.revise(self.actor, run.uid, "Close June.").uid)

    def move(self):
        self.bring_to_rest(run := self.rng.choice(self.runs()))
        actions.resume(self.actor, run.uid, move=(move := self.rng.choice(MOVES)), note="Go on.")
        self.did("move", run, move)

    def hold(self):
        holds.place(self.actor, "The bank is down", **self.rng.choice([{"tool": "pay"}, {"agent": "clerk"}, {}]))
        self.did("hold")

    def resume_many(self):
        for group in bulk.groups(self.actor)[:1]:
            stopped = sorted(bulk.stopped(self.actor, group.cause).values_list("uid", flat=True))
            turn = max(each.not_before_ms for each in bulk.resume_many(self.actor, stopped, bulk.PACES[-1]))
            # Or the speed of the machine would decide who is due.
            time.sleep(max(turn + 1 - now_ms(), 0) / 1000)
            self.did("bulk resume")

    def end_subtask(self):
        if open_ones := [run for run in self.runs(relation=SUBTASK) if run.status not in FINAL]:
            act, run = self.rng.choice([actions.rerun, actions.cancel]), self.rng.choice(open_ones)
            self.did(act.__name__, run)
            act(self.actor, run.uid)

    def allow_again(self):
        run = self.rng.choice(self.runs())
        results = [event for event in self.lab.events(run, "tool_result") if event.payload.tool == "pay"]
        if results and (attempt := effects.completed_effect(run, result := self.rng.choice(results))):
            effects.allow_again(self.actor, run.uid, result.seq, "It bounced")
            if not run.stub_ledger:
                self.allowed[deed_of(attempt)] = self.invoice_in(attempt.arguments_ref)
            self.did("allow again", run, result.seq)

    def meddle(self):
        run = self.rng.choice(self.runs())
        acts = [(actions.pause,), (curating.request_compaction,), (curating.add_rule, "Round half up.")] * 2
        act, *words = self.rng.choice([*acts, (curating.say, f"Word {len(self.log)}."), (actions.cancel,)])
        self.did(act.__name__, run)
        act(self.actor, run.uid, *words)

    def check(self):
        assert not self.wrongs
        for run in self.runs():
            before = self.histories.get(run.uid, [])
            if run.head_seq != len(before):
                self.histories[run.uid] = self.lab.events(run)
                self.check_run(run, before, self.histories[run.uid])

    def check_run(self, run, before, events):
        state, own = load_state(run), [event.payload for event in events[run.inherited_seq :]]
        assert events[: len(before)] == before
        # These two read the whole record, which only grows, so a search of many seeds leaves them to a run's end.
        if run.status in FINAL or "STORM_SEEDS" not in os.environ:
            assert verify_run(run) is None
            assert drill(self.actor, run.uid).failures == []
        assert run.cause not in ("internal_error", "context_budget", "request_refused"), self.lab.why(run)
        assert run.status in (*ACTIVE, "completed") or run.cause in CAUSES
        listed = InboxItem.objects.filter(run=run).values_list("seq", "kind", "assignee")
        assert sorted(listed) == sorted((item.seq, item.kind, item.assignee) for item in state.items)
        sent = {exchange.body for exchange in self.lab.model.requests}
        for event in events[len(before) :]:
            if isinstance(event.payload, e.ModelReplied):
                request = request_at_step(run, event.step)
                assert (request.exact, request.body in sent, RULE in validate(request.body)) == (True, True, True)
        bills = [bill for bill in own if isinstance(bill, e.ModelCall | e.SubtaskBilled)]
        assert run.cost_usd == sum(bill.cost_usd or 0 for bill in bills)

    def check_the_end(self):
        assert [(run.uid, run.status, run.cause) for run in self.runs() if run.status not in FINAL] == []
        assert (InboxItem.objects.count(), self.runs(owes_word=True)) == (0, [])
        for run in self.runs():
            assert self.lab.events(run) == self.histories[run.uid]
            own = [event.payload for event in self.histories[run.uid][run.inherited_seq :]]
            for child in self.runs(origin=run, relation=SUBTASK):
                bills = [bill for bill in own if isinstance(bill, e.SubtaskBilled) and bill.run == child.uid]
                assert sum(bill.cost_usd or 0 for bill in bills) == child.cost_usd


@pytest.fixture
def storm_of(lab, monkeypatch, seed):
    # Ids count as tokens, so random ones would move the compactions from one try to the next.
    letters = random.Random(seed)
    for module in ("evidence.writing", "runs.record.journal", "runs.engine.delegating", "runs.operating.forking"):
        monkeypatch.setattr(
            f"{module}.new_id", lambda kind: f"{kind}_" + "".join(letters.choices(ascii_lowercase, k=12))
        )
    monkeypatch.setattr("runs.engine.requests._backoff_ms", lambda state, fault: 0)
    monkeypatch.setenv("AGENTOPS_ENDPOINT_SPARE_URL", lab.model.url)
    monkeypatch.setenv("AGENTOPS_ENDPOINT_SPARE_KEY", lab.model.api_key)

    def begin(kind):
        storm = kind(lab, seed)
        monkeypatch.setattr(crashpoints, "watchers", [storm.disturb])
        return storm

    return begin


@pytest.mark.parametrize("seed", seeds(*range(3)))
def test_the_invariants_hold_through_a_storm(lab, storm_of):
    storm = storm_of(OneRun)

    for _ in range(300):
        # Nobody listens for wake-ups here, so each is lost, and only the sweeper finds the run.
        if sweeper.sweep():
            storm.wake(storm.run.uid)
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


@pytest.mark.parametrize("seed", seeds(0, 128))
def test_a_family_of_runs_comes_through_a_storm_of_operators(storm_of, monkeypatch):
    storm, pass_word = storm_of(Family), relatives.pass_word

    def pass_word_or_crash(run):
        if crashpoints.watchers and storm.rng.random() < 0.15:
            raise Crash
        pass_word(run)

    monkeypatch.setattr(relatives, "pass_word", pass_word_or_crash)
    try:
        for _ in range(STORMY_TURNS):
            with suppress(Crash):
                if (due := sorted(sweeper.sweep())) and storm.rng.random() < 0.7:
                    storm.wake(storm.rng.choice(due))
                else:
                    storm.person()
            storm.check()
        crashpoints.watchers.clear()
        for _ in range(300):
            for uid in (due := sorted(sweeper.sweep())):
                storm.wake(uid)
            if not due:
                storm.help()
            storm.check()
            if not (due or InboxItem.objects.exists() or Run.objects.exclude(status__in=FINAL, owes_word=False)):
                break
        storm.check_the_end()
    finally:
        # Shown if it fails.
        print(*storm.log, storm.seen, sep="\n")
