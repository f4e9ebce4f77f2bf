"""The faults. Each returns at the moment that its cause is gone."""

import json
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg
import redis

from benchmarks.faults.jobs import MODEL_CALL, NOTICE, PAYMENT
from benchmarks.faults.load import Load, wait_for
from benchmarks.faults.sites import COMPRESSION, fill, make_room

_EVERYWHERE = (MODEL_CALL, PAYMENT, NOTICE)


def lose_redis(load: Load) -> None:
    stack = load.site.install
    load.hold(*_EVERYWHERE)
    with redis.Redis.from_url(stack.env["REDIS_URL"]) as broker:
        for _ in range(5):
            broker.flushall()
            time.sleep(0.1)
    stack.containers["redis"][0].kill()
    load.open_gates()
    time.sleep(load.site.lease_seconds)
    stack.up("redis")


@contextmanager
def _held_in_its_commit(load: Load, run: str, gate: str) -> Iterator[psycopg.Connection[Any]]:
    """Its tool returns, and its driver then waits for the run's row, which the harness has locked."""
    install = load.site.install
    with closing(psycopg.connect(install.env["DATABASE_URL"])) as blocker:
        blocker.execute("SELECT 1 FROM runs_run WHERE uid = %s FOR UPDATE", [run])
        (load.site.gates / gate.format(load.accepted[run])).unlink()
        queued = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'SELECT head_seq%'"
        wait_for("the driver's commit", lambda: install.query(queued))
        yield blocker


def restart_postgres(how: signal.Signals, leases_down: float, load: Load) -> None:
    stack = load.site.install
    assert stack.query("SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]
    *_, in_commit = load.hold(*_EVERYWHERE, NOTICE)
    server = stack.containers["postgres"][0].popen
    with _held_in_its_commit(load, in_commit, NOTICE):
        server.send_signal(how)
        server.wait()
    load.open_gates()
    time.sleep(leases_down * load.site.lease_seconds)
    stack.up("postgres")


@contextmanager
def _frozen_driver(load: Load, run: str) -> Iterator[None]:
    ((holder,),) = load.select("lease_process", where=f"uid = '{run}'")
    (worker,) = (it.popen for it in load.site.processes if holder.startswith(f"{it.popen.pid}@"))
    worker.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        worker.send_signal(signal.SIGCONT)


def _wait_until_it_is(load: Load, run: str, status: str) -> None:
    wait_for(f"the frozen worker's run to be {status}", lambda: load.statuses.get(run) == status)


def freeze_in_a_model_call(load: Load) -> None:
    """The worker wakes to a reply that asks for a notice, which another has sent by then."""
    (run,) = load.hold(MODEL_CALL)
    with _frozen_driver(load, run):
        load.open_gates()
        _wait_until_it_is(load, run, "completed")


def freeze_in_a_tool(load: Load) -> None:
    """The payment goes out only after another worker's check has found no trace of it."""
    (run,) = load.hold(PAYMENT)
    with _frozen_driver(load, run):
        _wait_until_it_is(load, run, "waiting")
        load.open_gates()


def freeze_in_a_commit(load: Load) -> None:
    """The worker is stopped while it waits for the run's row, and is then given the lock."""
    (run,) = load.hold(PAYMENT)
    with _held_in_its_commit(load, run, PAYMENT) as blocker, _frozen_driver(load, run):
        blocker.rollback()
        _wait_until_it_is(load, run, "completed")


def fill_disk(name: str, load: Load) -> None:
    """It stays full for a lease after the first write has failed."""
    install = load.site.install
    folder = install.home if name == "home" else install.postgres_folder
    writers = load.site.processes if name == "home" else [install.containers["postgres"][0]]

    def refusals() -> int:
        fill(folder)
        return sum(it.output.count(words) for it in writers for words in ("No space left", "disk is full"))

    load.hold(*_EVERYWHERE)
    before = refusals()
    load.open_gates()
    wait_for("a write to fail", lambda: refusals() > before)
    until = time.monotonic() + load.site.lease_seconds
    wait_for("a lease to pass", lambda: refusals() and time.monotonic() > until)
    make_room(folder)
    if name == "postgres":
        # It ends if it cannot write its log, and Compose's restart policy starts it again.
        install.up("postgres")


def refuse_requests(seconds: int, load: Load) -> None:
    """Until each run has been told to wait this long in all, at the default back-off."""

    def shortest_wait() -> float:
        waited: Counter[str] = Counter()
        for uid, at_ms, payload in load.events("r.uid, e.at_ms, e.payload", "e.kind = 'model_fault'"):
            waited[uid] += (json.loads(bytes(payload)).get("retry_at_ms") or at_ms) - at_ms
        return min((waited[uid] for uid in load.unfinished()), default=0) * COMPRESSION / 1000

    load.site.provider.inject(*["429", "503", "429"] * 100_000)
    try:
        for part in range(1, 5):
            wait_for("runs to try again", lambda part=part: time.sleep(0.3) or shortest_wait() >= seconds * part / 4)
    finally:
        load.site.provider.recover()


@dataclass(frozen=True)
class Harm:
    do: Callable[[Load], None]
    # What needs a small disk.
    fills: str = ""
    embedded: bool = False


HARMS = {
    "redis": Harm(lose_redis),
    "postgres-fast": Harm(partial(restart_postgres, signal.SIGINT, 0)),
    "postgres-immediate": Harm(partial(restart_postgres, signal.SIGQUIT, 1.5)),
    "frozen-model-call": Harm(freeze_in_a_model_call),
    "frozen-tool": Harm(freeze_in_a_tool),
    "frozen-commit": Harm(freeze_in_a_commit),
    "provider": Harm(partial(refuse_requests, 3600)),
    "full-blobs": Harm(partial(fill_disk, "home"), "home"),
    "full-postgres": Harm(partial(fill_disk, "postgres"), "postgres"),
    "full-sqlite": Harm(partial(fill_disk, "home"), "home", embedded=True),
}
