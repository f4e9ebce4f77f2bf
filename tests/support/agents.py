"""A small agent whose tools leave marks in files, so that tests can count what the outside world saw."""

import json
import re
import threading
import time

from django.db import connections

from agentops.demo.standin import Answer, Call
from evidence.reading import open_evidence
from runs import actions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine.foreground import drive_until_stopped
from runs.finding import find_run
from runs.record.reading import events_between, load_state

TOOLS = '''
import os, random, time
from pathlib import Path

class Busy(Exception):
    passing = True

class Unsure(Exception):
    in_doubt = True

def _mark(run_inputs, name, text):
    with open(Path(run_inputs["world"]) / name, "a") as file:
        print(text, file=file)

def _wait_at_gate(run_inputs):
    while (Path(run_inputs["world"]) / "gate").exists():
        time.sleep(0.01)

def look(what: str, run_inputs, lines: int = 1, seconds: float = 0) -> str:
    """Reads something."""
    _mark(run_inputs, "look", what)
    time.sleep(seconds)
    if what == "missing":
        raise FileNotFoundError("no such table: missing")
    if what == "crash":
        os._exit(3)
    rng = random.Random(what)
    return "".join(f"{what} row {n} amount={rng.randrange(10**6)} é😀\\n" for n in range(lines))

def raw(hex: str) -> bytes:
    """Returns bytes."""
    return bytes.fromhex(hex)

def write(path: str, run_inputs) -> str:
    """Writes a file."""
    _mark(run_inputs, "write", path)
    if path.startswith("/srv"):
        raise PermissionError(f"EACCES: {path}")
    if path == "busy":
        raise Busy("try later")
    return f"wrote {path}"

def upsert(name: str, run_inputs, idempotency_key, run_id) -> str:
    """Stores a name."""
    _mark(run_inputs, "upsert", f"{name} {idempotency_key} {run_id}")
    if name == "slow":
        time.sleep(30)
    return f"stored {name}"

def pay(invoice: str, run_inputs, amount: float = 10) -> str:
    """Pays an invoice."""
    if invoice == "declined":
        _mark(run_inputs, "declined", invoice)
        raise ValueError("card declined")
    _mark(run_inputs, "pay", invoice)
    _wait_at_gate(run_inputs)
    if invoice == "lost-response":
        raise TimeoutError("read timed out")
    if invoice == "unsure":
        raise Unsure("the bank hung up")
    if invoice == "hang":
        time.sleep(30)
    return f"paid {invoice}"

def refund(invoice: str, run_inputs) -> str:
    """Takes a payment back."""
    if invoice == "final":
        raise ValueError("too late to refund")
    _mark(run_inputs, "refund", invoice)
    return f"refunded {invoice}"

def was_paid(invoice, run_inputs):
    paid = Path(run_inputs["world"]) / "pay"
    return f"paid {invoice}" if paid.exists() and invoice in paid.read_text().split() else None
'''
EFFECTS = {"look": "read", "raw": "read", "write": "repeatable", "upsert": "idempotent", "pay": "once"}
REFUND = '[tools.refund]\npython = "tools.py:refund"\neffect = "once"\n'
RULE = "Do not push to main."


def write_agent(folder, top="", tables="", tools=None):
    """`top` adds top-level keys, `tables` whole tables, and `tools` keys to single tools."""
    folder.mkdir(exist_ok=True)
    (folder / "tools.py").write_text(TOOLS)
    (folder / "instructions.md").write_text("You keep the books.")
    declared = "".join(
        f'[tools.{name}]\npython = "tools.py:{name}"\neffect = "{effect}"\n{(tools or {}).get(name, "")}\n'
        for name, effect in EFFECTS.items()
    )
    model = "" if re.search("^model =", top, re.MULTILINE) else 'model = "deepseek-flash"'
    (folder / "agent.toml").write_text(
        f'{model}\ninstructions = "instructions.md"\nrules = ["{RULE}"]\n{top}\n'
        f'[inputs.world]\ntype = "string"\n{tables}\n{declared}'
    )
    return folder


def call(tool, **arguments):
    return Call(tool, arguments)


def budget(tokens, more=""):
    return f"[context]\nbudget_tokens = {tokens}\n{more}\n"


def filler(steps, lines=25):
    return [call("look", what=f"table{n}", lines=lines) for n in range(steps)]


def last_result(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"][-1]


def is_summary_request(request):
    return request["messages"][-1]["content"].startswith("[Summary request]")


def script(*steps, summary="Worked through the list."):
    """A brain that finds its place from the number in its own last reply, so it needs no memory."""

    def brain(request):
        if is_summary_request(request):
            if callable(summary):
                return summary(request)
            return summary if isinstance(summary, Answer) else Answer(summary)
        said = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
        replies = [text for text in said if text.startswith("Step ")]
        done = int(replies[-1].split()[1]) if replies else 0
        if done >= len(steps):
            return Answer("All done.", "Nothing is left.")
        step = steps[done](request) if callable(steps[done]) else steps[done]
        return Answer(
            f"Step {done + 1}", f"Thinking about step {done + 1}.", step if isinstance(step, list) else [step]
        )

    return brain


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Lab:
    def __init__(self, actor, folder):
        self.actor = actor
        self.folder = folder / "clerk"
        self.world = folder / "world"
        self.world.mkdir()
        self.brain = script()
        self.model = None
        self._threads = []

    def start(self, *steps, goal="Close the books.", summary="Worked through the list.", **agent):
        self.brain = script(*steps, summary=summary)
        deploy(self.actor, read_folder(write_agent(self.folder, **agent)))
        return actions.start_run(self.actor, "clerk", goal, {"world": str(self.world)})

    def run(self, *steps, **options):
        return drive_until_stopped(self.start(*steps, **options))

    def resume(self, run, **limits):
        return drive_until_stopped(actions.resume(self.actor, run.uid, actions.NewLimits(**limits)))

    def go_on(self, run):
        return drive_until_stopped(self.fresh(run))

    def last_words(self):
        return "\n".join(message["content"] for message in self.last_prompt())

    def in_thread(self, work):
        def target():
            try:
                work()
            finally:
                connections.close_all()

        self._threads.append(threading.Thread(target=target, daemon=True))
        self._threads[-1].start()

    def join_threads(self):
        (self.world / "gate").unlink(missing_ok=True)
        while self._threads:
            thread = self._threads.pop()
            thread.join(60)
            assert not thread.is_alive()

    def fresh(self, run):
        return find_run(self.actor, run.uid)

    def state(self, run):
        return load_state(self.fresh(run))

    def events(self, run, kind=None):
        return [event for event in events_between(run) if kind in (None, event.kind)]

    def text(self, ref):
        return open_evidence(self.actor, ref).read().decode()

    def why(self, run):
        return self.text(self.state(run).stop_ref)

    def marks(self, name):
        path = self.world / name
        return path.read_text().splitlines() if path.exists() else []

    def step_requests(self):
        """The bodies that the server answered with a step."""
        bodies = [exchange.body for exchange in self.model.requests if exchange.answered]
        return [body for body in bodies if not is_summary_request(json.loads(body))]

    def last_prompt(self):
        return json.loads(self.step_requests()[-1])["messages"]

    def shown_results(self):
        return [message["content"] for message in self.last_prompt() if message["role"] == "tool"]
