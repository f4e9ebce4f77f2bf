"""What the pages' benchmark looks at, written through the journal: chained, checkpointed and indexed as in any run."""

import json
import random
from decimal import Decimal

from django.db import connection
from django.test import Client

from access.accounts import set_member
from access.actors import Actor, command_line_actor
from access.models import Role
from compaction.messages import Message
from compaction.prices import Usage
from compaction.wire import make_reply
from evidence.search import indexing
from evidence.writing import JSON
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal

# Steps between one of each and the next; primes, so that they do not fall together.
_FAILURE, _COMPACTION, _MILESTONE = 7, 13, 19
_STEPS_A_COMMIT = 500
_chance = random.Random(0)
_WORDS = ["".join(_chance.choices("abcdefghijklmnop", k=7)) for _ in range(5000)]


def signed_in() -> Client:
    client = Client(SERVER_NAME="localhost")
    client.force_login(set_member(command_line_actor(), "reader", Role.OPERATOR))
    return client


def store(events: int, runs: int, result_bytes: int) -> dict[str, str]:
    """The address of each page, by its name in the report."""
    actor = command_line_actor()
    with connection.cursor() as cursor:
        # Only reads are timed, so nothing here need wait for the disk.
        cursor.execute("PRAGMA synchronous = OFF")
    for number in range(runs):
        journal = Journal.for_new_run(actor.workspace)
        with journal.commit():
            _begin(journal, actor, f"Close account {number}.")
            journal.append(e.RunStopped("completed" if number % 5 else "failed"))
    long, large = _long_run(actor, events), _large_result(actor, result_bytes)
    indexing.catch_up()
    at = f"/runs/{long.uid}/"
    return {
        "Run page": at,
        "Run page, in the middle": f"{at}?from={long.head_seq // 2}",
        "Inspector": f"{at}events/{long.head_seq - 1}/",
        "Inspector, large result": f"/runs/{large.uid}/events/2/",
        "Strip": f"{at}strip/",
        "Filter by kind and tool": f"{at}?kind=calls&tool=look",
        "Phases, one unfolded": f"{at}?view=phases&open=1",
        "Run list": "/runs/",
        "Run list by status": "/runs/?status=completed",
        "Home": "/",
        "Search the run, one hit": f"/search/?run={long.uid}&q=INV-000007",
        "Search all, one hit": "/search/?q=INV-000007",
        "Search all, a common word": "/search/?q=invoice",
        "Search, large result": f"/search/?run={large.uid}&q=needle",
    }


def _begin(journal: Journal, actor: Actor, goal: str) -> None:
    journal.append(e.RunCreated(actor.id, len(goal), "deepseek-flash", "clerk", 1), journal.prepare(goal))


def _words(count: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=count))


def _long_run(actor: Actor, events: int) -> Run:
    journal = Journal.for_new_run(actor.workspace)
    with journal.commit():
        _begin(journal, actor, "Read the ledger.")
    while journal.state.seq < events:
        with journal.commit() as state:
            for _ in range(_STEPS_A_COMMIT):
                if state.seq < events:
                    _step(journal, state.step + 1)
    with journal.commit():
        journal.append(e.RunStopped("completed"))
    return journal.run


def _step(journal: Journal, step: int) -> None:
    if step % _COMPACTION == 0:
        journal.append(e.EpochStarted("budget", "", (Message("state", 900, ("Task state",)),), 900, 9000))
    if step % _MILESTONE == 0:
        done = json.dumps({"done": [f"Read {step} pages"], "remaining": []})
        journal.append(e.MilestoneReached(len(done), (0, len(done))), journal.prepare(done, JSON))
    arguments, output = json.dumps({"page": step}), f"Invoice INV-{step:06} {_words(40)}"
    reply = make_reply(f"On to the next invoice: {_words(8)}", "", [(f"c{step}", "look", arguments)]).encode()
    usage, cost = Usage(5000, 4500, 40), Decimal("0.0002")
    replied = e.ModelReplied(journal.state.epoch, 40, 1, usage=usage, cost_usd=cost, latency_ms=900)
    journal.append(replied, journal.prepare(reply, JSON))
    journal.append(e.CallStarted(0, "look", len(arguments), "read"), journal.prepare(arguments, JSON))
    outcome: e.Outcome = "ok" if step % _FAILURE else "refused"
    journal.append(e.ToolResult(0, "look", len(output), 90, outcome, latency_ms=20), journal.prepare(output))


def _large_result(actor: Actor, size: int) -> Run:
    journal = Journal.for_new_run(actor.workspace)
    output = "\n".join(_words(10) for _ in range(size // 80)) + " needle"
    with journal.commit():
        _begin(journal, actor, "Dump the ledger.")
        journal.append(e.ToolResult(None, "dump", len(output), 1), journal.prepare(output))
        journal.append(e.RunStopped("completed"))
    return journal.run
