"""Each run has a process and a database of its own, and moves only when told, so that runs can take short turns."""

import cProfile
import multiprocessing
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from benchmarks import contenders, stores
from benchmarks.databases import new_database
from benchmarks.timing import Stopwatch, Time

# The first step pays for late imports and for starting the tool's process.
WARM_UP_STEPS = 1


@dataclass(frozen=True)
class Track:
    database: str
    log: Path


@dataclass(frozen=True)
class Task:
    folder: Path
    log: Path
    steps: int
    # Of its PostgreSQL database; empty for SQLite.
    url: str = ""
    # Where to write a profile of its timed steps.
    profile: Path | None = None


@dataclass(frozen=True)
class Lap:
    steps: int
    time: Time


@dataclass(frozen=True)
class Stored:
    megabytes: float
    # After the first step: the schema, nearly empty.
    megabytes_at_start: float
    journal: str


class Pace:
    """The run's end of the pipe. A contender calls it whenever its model is asked for a step."""

    def __init__(self, pipe: Connection, task: Task) -> None:
        self._pipe, self._steps, self._profile = pipe, task.steps, task.profile
        self._profiler = cProfile.Profile()
        self._first = self._goal = WARM_UP_STEPS
        self._stopwatch = Stopwatch()

    def __call__(self, done: int, may_pause: bool = True) -> None:
        if self._profile and done == self._steps:
            self._profiler.dump_stats(self._profile)
        if done in (WARM_UP_STEPS, self._steps) or (may_pause and done >= self._goal):
            self._pipe.send(Lap(done - self._first, self._stopwatch.read()))
            self._first, self._goal = done, done + self._pipe.recv()
            if self._profile and done == WARM_UP_STEPS:
                self._profiler.enable()
            self._stopwatch = Stopwatch()


class Contender(Protocol):
    def run(self, pace: Pace) -> str:
        """Takes every step, and returns `durable_journal` of the connection that wrote them."""

    def time_loads(self) -> list[Time]:
        """One for each place that a resume could start from, where the place matters."""


class Lane:
    def __init__(self, pipe: Connection, task: Task) -> None:
        self._pipe, self._task, self.steps = pipe, task, task.steps
        self.done, self._megabytes_at_start = 0, 0.0

    def warm_up(self) -> None:
        """Apart from opening, so that lanes start up together."""
        self._pipe.recv()
        self.done, self._megabytes_at_start = WARM_UP_STEPS, stores.megabytes(self._task.folder, self._task.url)

    def advance(self, steps: int) -> Lap:
        """Goes on to the first place, at least this far ahead, where the contender may pause."""
        lap: Lap = self._ask(steps)
        self.done += lap.steps
        return lap

    def finish(self) -> Stored:
        while self.done < self.steps:
            self.advance(self.steps)
        journal = self._ask(1)
        stores.vacuum(self._task.url)
        return Stored(stores.megabytes(self._task.folder, self._task.url), self._megabytes_at_start, journal)

    def time_loads(self) -> list[Time]:
        times: list[Time] = self._ask(1)
        return times

    def _ask(self, count: int) -> Any:
        self._pipe.send(count)
        return self._pipe.recv()


@contextmanager
def open_lane(contender: str, track: Track, steps: int, profile: Path | None = None) -> Iterator[Lane]:
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    with tempfile.TemporaryDirectory(dir=track.log.parent) as folder, new_database(track.database) as url:
        task = Task(Path(folder), track.log, steps, url, profile)
        process = processes.Process(target=_serve, args=[contender, task, theirs])
        process.start()
        theirs.close()
        try:
            yield Lane(ours, task)
        finally:
            process.kill()
            process.join()


def _serve(name: str, task: Task, pipe: Connection) -> None:
    contender: Contender = contenders.load(name, task.folder, task.url)(task)
    try:
        pipe.send(contender.run(Pace(pipe, task)))
    except stores.NotDurable as fault:
        raise SystemExit(f"{name} cannot be compared with the others. {fault}") from None
    while pipe.recv():
        pipe.send(contender.time_loads())
