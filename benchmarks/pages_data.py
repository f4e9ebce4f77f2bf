"""What the pages' benchmark looks at. Every event is chained, checkpointed, indexed and counted as in any run."""

import json
import random
from datetime import timedelta
from decimal import Decimal

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model
from django.test import Client

from access.accounts import set_member
from access.actors import Actor, command_line_actor
from access.models import Role
from access.transactions import write_transaction
from compaction.messages import Message
from compaction.prices import Price, Usage
from compaction.wire import make_reply
from evidence.search import indexing
from evidence.writing import JSON
from runs.finding import DAY_MS
from runs.insights.costs import counting, pools
from runs.insights.costs.models import RunProfile, Spend
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal

# Steps between one of each and the next; primes, so that they do not fall together.
_FAILURE, _COMPACTION, _MILESTONE = 7, 13, 19
_STEPS_A_COMMIT = 500
_AGENTS, _DAYS = 9, 60
# These are written before the copies, and as many again after them. One in five fails.
_ORIGINALS = 35
_PRICE = Price(Decimal("0.006"), Decimal("0.3"), Decimal("1.2"))
_chance = random.Random(0)
_WORDS = ["".join(_chance.choices("abcdefghijklmnop", k=7)) for _ in range(5000)]


def signed_in() -> Client:
    client = Client(SERVER_NAME="localhost")
    client.force_login(set_member(command_line_actor(), "reader", Role.ADMIN))
    return client


def store(events: int, runs: int, result_bytes: int) -> None:
    actor = command_line_actor()
    with connection.cursor() as cursor:
        # Only reads are timed, so nothing here need wait for the disk.
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA synchronous = OFF")
            cursor.execute("PRAGMA cache_size = -1000000")
        else:
            cursor.execute("SET synchronous_commit = off")
    _short_runs(actor)
    counting.catch_up(actor.workspace)
    _copy_runs(runs - 2 * _ORIGINALS)
    _short_runs(actor)
    _long_run(actor, events)
    _large_result(actor, result_bytes)


def settled_paths() -> dict[str, str]:
    """Does the upkeep that a worker would have done, and gives the address of each page by its name in the report."""
    _analyse()
    indexing.catch_up()
    counting.catch_up(command_line_actor().workspace)
    _analyse()
    connection.close()
    large, long = Run.objects.order_by("-pk")[:2]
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
        "Run list by a status that none has": "/runs/?status=paused",
        "Home": "/",
        "Search the run, one hit": f"/search/?run={long.uid}&q=INV-000007",
        "Search all, one hit": "/search/?q=INV-000007",
        "Search all, a common word": "/search/?q=invoice",
        "Search all, a word of the oldest tenth": "/search/?q=archived",
        "Search, large result": f"/search/?run={large.uid}&q=needle",
        "Cost tab": f"{at}cost/",
        "Costs": "/costs/",
        "Costs by run": "/costs/?by=run",
        "Signals": "/signals/",
        "Health": "/admin/health/",
    }


def _analyse() -> None:
    """As autovacuum would, given time."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


def _short_runs(actor: Actor) -> None:
    for number in range(_ORIGINALS):
        journal = Journal.for_new_run(actor.workspace)
        with journal.commit():
            _begin(journal, actor, f"Close account {number}.", f"clerk-{number % _AGENTS}")
            _step(journal, 1, "Receipt")
            journal.append(e.RunStopped("completed" if number % 5 else "failed"))


def _copy_runs(count: int) -> None:
    """Copies the rows that pages of many runs read, onto earlier days. The copies have no events of their own."""
    runs, spends, profiles = (list(model.objects.order_by("pk").values()) for model in (Run, Spend, RunProfile))
    copies: dict[type[Model], list[dict[str, object]]] = {Run: [], Spend: [], RunProfile: []}
    for number in range(count):
        run, spend, profile = (rows[number % _ORIGINALS] for rows in (runs, spends, profiles))
        key, uid, days = runs[-1]["id"] + 1 + number, f"run_{number:012}", _DAYS - number * _DAYS // count
        created_ms = run["created_ms"] - days * DAY_MS
        copies[Run].append({**run, "id": key, "uid": uid, "family": uid, "created_ms": created_ms, "ancestry": "[]"})
        day = spend["day"] - timedelta(days)
        copies[Spend].append({**spend, "id": spends[-1]["id"] + 1 + number, "run_id": key, "task": uid, "day": day})
        copies[RunProfile].append({**profile, "run_id": key})
    with write_transaction(), connection.cursor() as cursor:
        for model, rows in copies.items():
            names, marks = ", ".join(rows[0]), ", ".join(["%s"] * len(rows[0]))
            insert = f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks})"
            cursor.executemany(insert, [list(row.values()) for row in rows])  # type: ignore[arg-type]
        for statement in connection.ops.sequence_reset_sql(no_style(), list(copies)):
            cursor.execute(statement)
        pools.exchange([], copies[Spend])


def _begin(journal: Journal, actor: Actor, goal: str, agent: str = "clerk") -> None:
    journal.append(e.RunCreated(actor.id, len(goal), "deepseek-flash", agent, 1), journal.prepare(goal))


def _words(count: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=count))


def _long_run(actor: Actor, events: int) -> None:
    journal = Journal.for_new_run(actor.workspace)
    with journal.commit():
        _begin(journal, actor, "Read the ledger.")
    while journal.state.seq < events:
        with journal.commit() as state:
            for _ in range(_STEPS_A_COMMIT):
                if state.seq < events:
                    # At least a page of hits, in the tiny run too.
                    oldest = state.seq < max(events // 10, 70)
                    _step(journal, state.step + 1, "Archived invoice" if oldest else "Invoice")
    with journal.commit():
        journal.append(e.RunStopped("completed"))


def _step(journal: Journal, step: int, subject: str) -> None:
    if step % _COMPACTION == 0:
        journal.append(e.EpochStarted("budget", "", (Message("state", 900, ("Task state",)),), 900, 9000))
    if step % _MILESTONE == 0:
        done = json.dumps({"done": [f"Read {step} pages"], "remaining": []})
        journal.append(e.MilestoneReached(len(done), (0, len(done))), journal.prepare(done, JSON))
    arguments, output = json.dumps({"page": step}), f"{subject} INV-{step:06} {_words(40)}"
    reply = make_reply(f"On to the next invoice: {_words(8)}", "", [(f"c{step}", "look", arguments)]).encode()
    usage = Usage(5000, 4500, 40)
    replied = e.ModelReplied(
        journal.state.epoch, 40, 1, usage=usage, cost_usd=_PRICE.cost(usage), price=_PRICE, latency_ms=900
    )
    journal.append(replied, journal.prepare(reply, JSON))
    journal.append(e.CallStarted(0, "look", len(arguments), "read"), journal.prepare(arguments, JSON))
    outcome: e.Outcome = "ok" if step % _FAILURE else "refused"
    journal.append(e.ToolResult(0, "look", len(output), 90, outcome, latency_ms=20), journal.prepare(output))


def _large_result(actor: Actor, size: int) -> None:
    journal = Journal.for_new_run(actor.workspace)
    output = "\n".join(_words(10) for _ in range(size // 80)) + " needle"
    with journal.commit():
        _begin(journal, actor, "Dump the ledger.")
        journal.append(e.ToolResult(None, "dump", len(output), 1), journal.prepare(output))
        journal.append(e.RunStopped("completed"))
