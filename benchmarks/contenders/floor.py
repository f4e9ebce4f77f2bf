"""The least that a durable step can cost: two commits of one compressed row."""

import json
import sqlite3

import psycopg
import zstandard

from benchmarks import workload
from benchmarks.lanes import Pace, Task
from benchmarks.stores import AnyConnection, durable_journal
from benchmarks.timing import Stopwatch, Time


class Floor:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._pages = workload.read_pages(task.log, task.steps)
        self._connection = self._connect()

    def _connect(self) -> AnyConnection:
        if self._task.url:
            return psycopg.connect(self._task.url, autocommit=True)
        return sqlite3.connect(self._task.folder / "floor.sqlite3", isolation_level=None)

    def run(self, pace: Pace) -> str:
        compress, connection = zstandard.ZstdCompressor(level=3).compress, self._connection
        if isinstance(connection, sqlite3.Connection):
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        connection.execute("CREATE TABLE messages (number integer, body bytea)")
        insert = f"INSERT INTO messages VALUES ({'%s, %s' if self._task.url else '?, ?'})"

        def commit(number: int, message: workload.Message) -> None:
            connection.execute(insert, [number, compress(json.dumps(message).encode())])

        for done in range(len(self._pages)):
            pace(done)
            commit(2 * done, reply := workload.reply(done, len(self._pages)))
            commit(2 * done + 1, workload.result(reply, self._pages))
        pace(len(self._pages))
        return durable_journal(connection)

    def time_loads(self) -> list[Time]:
        stopwatch = Stopwatch()
        decompress = zstandard.ZstdDecompressor().decompress
        connection = self._connection if self._task.url else self._connect()
        rows = sorted(connection.execute("SELECT number, body FROM messages").fetchall())
        messages = [json.loads(decompress(body)) for _, body in rows]
        time = stopwatch.read()
        assert messages[-1]["content"] == self._pages[-1]
        return [time]
