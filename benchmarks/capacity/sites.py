"""The production stack with the benchmark's agent on it."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx2
import psycopg

from benchmarks import workload
from benchmarks.capacity.meter import Meter
from benchmarks.capacity.model import STEPS, Model
from tests.support.stack import Stack

SERVICES = {
    "Workers": "worker",
    "Scheduler": "scheduler",
    "Web server": "web",
    "PostgreSQL": "postgres",
    "Redis": "redis",
}
CALLERS = 4
MOST_VERIFIED = 10


class Site:
    def __init__(self, stack: Stack, model: Model, database: psycopg.Connection) -> None:
        self._stack, self.model, self._database = stack, model, database
        self._token = stack.run("token", "--role", "operator").stdout.decode().strip()

    def meter(self) -> Meter:
        pids = {kind: [it.popen.pid for it in self._stack.containers[name].values()] for kind, name in SERVICES.items()}
        return Meter(pids | {"Stand-in": [self.model.pid]})

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._database.execute(sql, values or None).fetchall()

    def one(self, sql: str, *values: object) -> Any:
        return self.rows(sql, *values)[0][0]

    def connections(self) -> int:
        return self.one("SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")

    def active_runs(self) -> int:
        return self.one("SELECT count(*) FROM runs_run WHERE status IN ('queued', 'running')")

    def start_runs(self, count: int) -> None:
        headers = {"Authorization": f"Bearer {self._token}"}
        with (
            httpx2.Client(base_url=self._stack.url, headers=headers, trust_env=False, timeout=120) as api,
            ThreadPoolExecutor(CALLERS) as callers,
        ):

            def start(number: int) -> None:
                goal = f"{workload.GOAL} This is incident {number}."
                api.post("/api/v1/runs/", json={"agent": "reader", "goal": goal}).raise_for_status()

            list(callers.map(start, range(count)))

    def violations(self, count: int) -> list[str]:
        found = []
        whole = "SELECT count(*) FROM runs_run WHERE status = 'completed' AND steps = %s AND tool_calls = %s"
        if (completed := self.one(whole, STEPS, STEPS - 1)) != count:
            found.append(f"{completed} of {count} runs completed in {STEPS} steps")
        pages = "SELECT count(*) FROM evidence_blob WHERE size = %s"
        if (stored := self.one(pages, workload.PAGE_BYTES)) < count * (STEPS - 1):
            found.append(f"{stored} of {count * (STEPS - 1)} pages are stored")
        if (requests := self.model.counts()[0]) != count * STEPS:
            found.append(f"the model had {requests} requests for {count * STEPS} steps")
        for (uid,) in self.rows("SELECT uid FROM runs_run ORDER BY uid LIMIT %s", MOST_VERIFIED):
            if not self._stack.json("verify", uid)["ok"]:
                found.append(f"{uid} does not verify")
        ours = [it for name in ("web", "worker", "scheduler") for it in self._stack.containers[name].values()]
        return found + [line for it in ours for line in it.output.splitlines() if "WARNING" in line or "ERROR" in line]


@contextmanager
def open_site(model: Model, workers: int, threads: int) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="agentops-capacity-") as folder, closing(Stack(Path(folder))) as stack:
        stack.use_model(model)
        stack.configure(
            AGENTOPS_WORKERS=str(workers), AGENTOPS_THREADS=str(threads), AGENTOPS_API_REQUESTS_A_MINUTE="1000000"
        )
        stack.up()
        agent = shutil.copytree(Path(__file__).with_name("reader"), stack.folder / "reader")
        shutil.copy(workload.__file__, agent)
        stack.run("deploy", agent)
        with psycopg.connect(stack.env["DATABASE_URL"], autocommit=True) as database:
            yield Site(stack, model, database)
