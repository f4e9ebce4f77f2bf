"""One fault under load, and the checks after it."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from benchmarks.chaos.audit import wrong_effects
from benchmarks.faults import jobs
from benchmarks.faults.load import Load, Stuck, wait_for
from benchmarks.faults.sites import Site

PLANTS = ("lost-event", "second-payment", "stopped-run", "dead-process")


@dataclass(frozen=True)
class Findings:
    figures: dict[str, float]
    violations: list[str]


def run_trial(site: Site, harm: Callable[[Load], None], runs: int, planted: Collection[str] = ()) -> Findings:
    load, violations = Load(site, runs), []
    seconds = dict.fromkeys(("Fault, s", "All moving, s", "All completed, s"), math.nan)
    with load.running():
        try:
            wait_for("the load to begin", lambda: site.provider.jobs_seen - set(range(load.first_job)))
            if "stopped-run" in planted:
                site.install.run("pause", *load.hold(jobs.PAYMENT))
                load.open_gates()
            began = time.monotonic()
            harm(load)
            seconds = {"Fault, s": time.monotonic() - began} | _recover(load)
        except Stuck as stuck:
            violations.append(str(stuck))
    _plant(load, planted)
    violations += _violations(load)
    return Findings(_counts(load) | seconds | {"Violations": len(violations)}, violations)


def _recover(load: Load) -> dict[str, float]:
    def is_ready() -> bool:
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{load.site.url}/readyz", trust_env=False).is_success
        return False

    def unfinished() -> list[str]:
        load.look()
        return load.unfinished()

    mended = time.monotonic()
    load.enough.set()
    wait_for("the database", lambda: load.look() is None)
    stood = {uid: load.heads.get(uid, 0) for uid in load.unfinished()}
    wait_for("every run to move", lambda: all(load.heads.get(uid, 0) > stood.get(uid, 0) for uid in unfinished()))
    moving = time.monotonic()
    load.feeder.join()
    wait_for("every run to end", lambda: not unfinished())
    ended = time.monotonic()
    wait_for("the web server to be ready", is_ready)
    wait_for("the API to start a run", load.start)
    wait_for("a new run to end", lambda: not unfinished())
    return {"All moving, s": moving - mended, "All completed, s": ended - mended}


def _plant(load: Load, planted: Collection[str]) -> None:
    site = load.site
    if "lost-event" in planted:
        run, seq = load.select("id, head_seq")[0]
        site.install.query(f"DELETE FROM runs_event WHERE run_id = {run} AND seq = {seq}")
    if "second-payment" in planted:
        httpx2.post(f"http://127.0.0.1:{site.bank.port}/pay/{jobs.PAYMENT.format(load.first_job)}", trust_env=False)
    if "dead-process" in planted:
        site.processes[-1].kill()


def _violations(load: Load) -> Iterator[str]:
    site = load.site
    kept = {(uid, seq, bytes(link)) for uid, seq, link in load.events("r.uid, e.seq, e.hash")}
    for uid, seq, _ in sorted(load.seen - kept):
        yield f"{uid}: event {seq} was committed, and is now missing or different"
    runs = {uid: rest for uid, *rest in load.select("uid, status, cause, steps")}
    for uid in load.accepted.keys() - runs.keys():
        yield f"{uid}: the API confirmed it, and it is gone"
    for uid, (status, cause, steps) in runs.items():
        if (status, steps) != ("completed", jobs.STEPS + 1):
            yield f"{uid}: it is {status} ({cause}) after {steps} steps"
    for job in sorted({*load.accepted.values(), *site.provider.jobs_seen} - set(range(load.first_job))):
        yield from wrong_effects(jobs.plan(job), jobs.STEPS + 1, site.bank.books)
    if not (verdict := site.install.json("verify", code=None))["ok"]:
        yield f"verify fails: {verdict['problems']}"
    for process in site.processes:
        if process.popen.poll() is not None:
            yield f"a process ended: {process.log.name}: {process.output[-1000:]}"


def _counts(load: Load) -> dict[str, float]:
    kinds = [kind for (kind,) in load.events("e.kind")]
    effects = [item for _, item in load.site.bank.books if int(item[1:].partition("-")[0]) >= load.first_job]
    return {
        "Runs": len(load.statuses),
        "Events": len(kinds),
        "`once` effects": len(effects),
        "Late results": kinds.count("late_result"),
        "Settled by a check": kinds.count("call_checked"),
        "Failed requests": kinds.count("model_fault"),
    }
