"""Each run has a process and a database of its own, and moves only when told, so that runs can take short turns."""

import multiprocessing
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from benchmarks import contenders
from benchmarks.timing import Stopwatch, Time

# The first step pays for late imports and for starting the tool's process.
WARM_UP_STEPS = 1
_SYNCHRONOUS = ("OFF", "NORMAL", "FULL", "EXTRA")


@dataclass(frozen=True)
class Task:
    folder: Path
    log: Path
    steps: int


@dataclass(frozen=True)
class Lap:
    steps: int
    time: Time


@dataclass(frozen=True)
class Stored:
    megabytes: float
    journal: str


class Pace:
    """The run's end of the pipe. A contender calls it whenever its model is asked for a step."""

    def __init__(self, pipe: Connection, steps: int) -> None:
        self._pipe, self._steps = pipe, steps
        self._first = self._goal = WARM_UP_STEPS
        self._stopwatch = Stopwatch()

    def __call__(self, done: int, may_pause: bool = True) -> None:
        if done in (WARM_UP_STEPS, self._steps) or (may_pause and done >= self._goal):
            self._pipe.send(Lap(done - self._first, self._stopwatch.read()))
            self._first, self._goal = done, done + self._pipe.recv()
            self._stopwatch = Stopwatch()


class Contender(Protocol):
    database: Path

    def run(self, pace: Pace) -> tuple[str, str]:
        """Takes every step, and returns `durability` of the connection that wrote them."""

    def time_loads(self) -> list[Time]:
        """One for each place that a resume could start from, where the place matters."""


def durability(connection: sqlite3.Connection) -> tuple[str, str]:
    (journal,) = connection.execute("PRAGMA journal_mode").fetchone()
    (synchronous,) = connection.execute("PRAGMA synchronous").fetchone()
    return journal.upper(), _SYNCHRONOUS[synchronous]


class Lane:
    def __init__(self, pipe: Connection, steps: int) -> None:
        self._pipe, self.steps = pipe, steps
        pipe.recv()
        self.done = WARM_UP_STEPS

    def advance(self, steps: int) -> Lap:
        """Goes on to the first place, at least this far ahead, where the contender may pause."""
        lap: Lap = self._ask(steps)
        self.done += lap.steps
        return lap

    def finish(self) -> Stored:
        while self.done < self.steps:
            self.advance(self.steps)
        stored: Stored = self._ask(1)
        return stored

    def time_loads(self) -> list[Time]:
        times: list[Time] = self._ask(1)
        return times

    def _ask(self, count: int) -> Any:
        self._pipe.send(count)
        return self._pipe.recv()


@contextmanager
def open_lane(contender: str, log: Path, steps: int) -> Iterator[Lane]:
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    with tempfile.TemporaryDirectory(dir=log.parent) as folder:
        process = processes.Process(target=_serve, args=[contender, Task(Path(folder), log, steps), theirs])
        process.start()
        theirs.close()
        try:
            yield Lane(ours, steps)
        finally:
            process.kill()
            process.join()


def _serve(name: str, task: Task, pipe: Connection) -> None:
    contender: Contender = contenders.load(name, task.folder)(task)
    journal, synchronous = contender.run(Pace(pipe, task.steps))
    if synchronous != "FULL":
        raise RuntimeError(f"{name} wrote with synchronous={synchronous}, so its times cannot be compared.")
    with closing(sqlite3.connect(contender.database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    pipe.send(Stored(_megabytes(task.folder), journal))
    while pipe.recv():
        pipe.send(contender.time_loads())


def _megabytes(folder: Path) -> float:
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")]
    return sum(path.stat().st_size for path in files) / 1e6
