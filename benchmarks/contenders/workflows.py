"""DBOS: one workflow, in which each model call and each tool call is a step."""

import sqlite3
from contextlib import closing

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy import Connection, Engine, event

from benchmarks import workload
from benchmarks.lanes import Pace, Task
from benchmarks.stores import durable_journal
from benchmarks.timing import Stopwatch, Time
from benchmarks.workload import Message

WORKFLOW_ID = "benchmark"


class Default:
    tuning: DBOSConfig = {}

    def __init__(self, task: Task) -> None:
        self._url, self._file = task.url, task.folder / "dbos.sqlite3"
        self._pages = workload.read_pages(task.log, task.steps)
        self._replay = Time(0, 0)

    def run(self, pace: Pace) -> str:
        steps = len(self._pages)
        url = self._url or f"sqlite:///{self._file}"
        quiet: DBOSConfig = {"enable_otlp": False, "log_level": "ERROR"}
        DBOS(config={"name": "benchmark", "system_database_url": url, **quiet, **self.tuning})
        engine = _launch()

        @DBOS.step()
        def model(messages: list[Message]) -> Message:
            done = (len(messages) - 2) // 2
            if DBOS.workflow_id == WORKFLOW_ID:
                pace(done)
            return workload.reply(done, steps)

        @DBOS.step()
        def tool(reply: Message) -> Message:
            return workload.result(reply, self._pages)

        @DBOS.workflow()
        def agent() -> None:
            if not self._url:
                engine.dispose()
            stopwatch = Stopwatch()
            messages = workload.opening()
            for _ in range(steps):
                messages.append(model(messages))
                messages.append(tool(messages[-1]))
            self._replay = stopwatch.read()
            assert messages[-1]["content"] == self._pages[-1]
            model(messages)

        with SetWorkflowID(WORKFLOW_ID):
            agent()
        with closing(engine.raw_connection()) as connection:
            assert connection.driver_connection
            return durable_journal(connection.driver_connection)

    def time_loads(self) -> list[Time]:
        """A fork replays recorded steps as a recovery does. Only the replay is timed, not the copy or the queue."""
        DBOS.fork_workflow(WORKFLOW_ID, start_step=2 * len(self._pages) + 1).get_result()
        return [self._replay]


class Tuned(Default):
    # The default, pickle in base64, is a third larger. The ping is a round trip before each query.
    tuning: DBOSConfig = {"serializer": DBOSPortableJSONSerializer(), "db_engine_kwargs": {"pool_pre_ping": False}}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # DBOS sets no journal mode, and the file remembers this one.
        if not task.url:
            with closing(sqlite3.connect(self._file)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")


def _launch() -> Engine:
    """Returns the engine that DBOS made for itself."""
    engines: list[Engine] = []

    def note(connection: Connection) -> None:
        engines.append(connection.engine)

    event.listen(Engine, "engine_connect", note)
    DBOS.launch()
    event.remove(Engine, "engine_connect", note)
    return engines[-1]
