"""Runs kept coming through the API, and what was seen to be committed meanwhile."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
import psycopg

from benchmarks.faults.sites import Site

ENDED = ("completed", "failed", "halted", "cancelled", "paused")
# Several leases, and far more than a loaded machine needs.
PATIENCE_SECONDS = 90


class Stuck(Exception):
    pass


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError, sqlite3.OperationalError):
            if condition():
                return
        time.sleep(0.05)
    raise Stuck(f"{PATIENCE_SECONDS} seconds passed, waiting for {what}")


class Load:
    def __init__(self, site: Site, runs: int) -> None:
        self.site, self._runs = site, runs
        ((self._before,),) = site.install.query("SELECT coalesce(max(id), 0) FROM runs_run")
        self.first_job = site.jobs_given + 1
        # The job of each run whose start the API confirmed.
        self.accepted: dict[str, int] = {}
        # Each head that was read: its run, number and hash, which covers every event before it.
        self.seen: set[tuple[str, int, bytes]] = set()
        self.statuses: dict[str, str] = {}
        self.heads: dict[str, int] = {}
        self._numbering = threading.Lock()
        self._api = httpx2.Client(headers={"Authorization": f"Bearer {site.token}"}, trust_env=False, timeout=60)
        self.enough = threading.Event()

    def select(self, columns: str, joined: str = "", where: str = "1 = 1") -> list[Any]:
        """Of this load's runs, which are `r`."""
        return self.site.install.query(
            f"SELECT {columns} FROM runs_run r {joined} WHERE r.id > {self._before} AND {where}"
        )

    def events(self, columns: str, where: str = "1 = 1") -> list[Any]:
        return self.select(columns, "JOIN runs_event e ON e.run_id = r.id", where)

    def look(self) -> None:
        rows = self.select("uid, head_seq, head_hash, status")
        self.seen.update([(uid, seq, bytes(link)) for uid, seq, link, _ in rows])
        self.statuses, self.heads = {row[0]: row[3] for row in rows}, {row[0]: row[1] for row in rows}

    def unfinished(self) -> list[str]:
        statuses = self.statuses
        return [uid for uid in {*self.accepted.copy(), *statuses} if statuses.get(uid) not in ENDED]

    def start(self, gate: str = "") -> str | None:
        """A refused start is not repeated: the next has a job of its own."""
        with self._numbering:
            job = self.site.jobs_given = self.site.jobs_given + 1
        if gate:
            (self.site.gates / gate.format(job)).touch()
        inputs = {"bank_port": self.site.bank.port, "gates": str(self.site.gates)}
        body = {"agent": "clerk", "goal": f"Close the books of job {job}.", "inputs": inputs}
        with suppress(httpx2.TransportError):
            if (response := self._api.post(f"{self.site.url}/api/v1/runs/", json=body)).is_success:
                self.accepted[uid := response.json()["id"]] = job
                return str(uid)
        return None

    def hold(self, *gates: str) -> list[str]:
        """Starts a run for each gate, and waits until it stands there."""
        runs = [self.start(gate) or "" for gate in gates]
        if not all(runs):
            raise Stuck("the API refused a run before the fault")
        marks = [f"{gate.format(self.accepted[uid])}.reached" for gate, uid in zip(gates, runs, strict=True)]
        wait_for("runs to reach their gates", lambda: all((self.site.gates / mark).exists() for mark in marks))
        return runs

    def open_gates(self) -> None:
        for gate in self.site.gates.iterdir():
            gate.unlink()

    @contextmanager
    def running(self) -> Iterator[None]:
        over = threading.Event()

        def witness() -> None:
            while not over.wait(0.1):
                with suppress(psycopg.OperationalError, sqlite3.OperationalError):
                    self.look()

        def feed() -> None:
            while not self.enough.is_set():
                if len(self.unfinished()) >= self._runs or not self.start():
                    self.enough.wait(0.2)

        self.feeder = threading.Thread(target=feed)
        threads = [threading.Thread(target=witness), self.feeder]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            over.set()
            self.enough.set()
            self.open_gates()
            for thread in threads:
                thread.join()
            self._api.close()
