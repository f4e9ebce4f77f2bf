"""The least that a durable step can cost: two commits of one compressed row."""

import json
import sqlite3
from contextlib import closing

import zstandard

from benchmarks import workload
from benchmarks.lanes import Pace, Task, durability
from benchmarks.timing import Stopwatch, Time


class Floor:
    def __init__(self, task: Task) -> None:
        self.database = task.folder / "floor.sqlite3"
        self._pages = workload.read_pages(task.log, task.steps)

    def run(self, pace: Pace) -> tuple[str, str]:
        compress = zstandard.ZstdCompressor(level=3).compress
        with closing(sqlite3.connect(self.database, isolation_level=None)) as connection:
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE messages (body)")

            def commit(message: workload.Message) -> None:
                connection.execute("INSERT INTO messages VALUES (?)", [compress(json.dumps(message).encode())])

            for done in range(len(self._pages)):
                pace(done)
                commit(reply := workload.reply(done, len(self._pages)))
                commit(workload.result(reply, self._pages))
            pace(len(self._pages))
            return durability(connection)

    def time_loads(self) -> list[Time]:
        stopwatch = Stopwatch()
        decompress = zstandard.ZstdDecompressor().decompress
        with closing(sqlite3.connect(self.database)) as connection:
            messages = [json.loads(decompress(body)) for (body,) in connection.execute("SELECT body FROM messages")]
            time = stopwatch.read()
        assert messages[-1]["content"] == self._pages[-1]
        return [time]
