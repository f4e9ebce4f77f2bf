"""LangGraph: a model node and a tool node, checkpointed by its SqliteSaver or PostgresSaver."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Durability

from benchmarks import workload
from benchmarks.lanes import Pace, Task
from benchmarks.stores import durable_journal
from benchmarks.timing import Stopwatch, Time
from benchmarks.workload import Message

NEVER = 10**9
THREAD: RunnableConfig = {"configurable": {"thread_id": "benchmark"}, "recursion_limit": NEVER}


def extended(messages: list[Message], writes: Sequence[list[Message]]) -> list[Message]:
    """Plain dicts and no merging by id: the least work that a reducer can do."""
    return messages + [message for write in writes for message in write]


class DeltasOnly(TypedDict):
    messages: Annotated[list[Message], DeltaChannel(extended, snapshot_frequency=NEVER)]


class DeltasAndSnapshots(TypedDict):
    messages: Annotated[list[Message], DeltaChannel(extended)]


class Default:
    state: type = MessagesState
    mode: Durability | None = None
    # How many checkpoints before the last each load starts.
    resume_points: Sequence[int] = (0,)

    def __init__(self, task: Task) -> None:
        self._task, self._open = task, ExitStack()
        self._pages = workload.read_pages(task.log, task.steps)
        self._saver = self._connect()
        self._saver.setup()

    def _connect(self) -> Any:
        if self._task.url:
            return self._open.enter_context(PostgresSaver.from_conn_string(self._task.url))
        return self._open.enter_context(SqliteSaver.from_conn_string(str(self._task.folder / "langgraph.sqlite3")))

    def run(self, pace: Pace) -> str:
        steps, opening = len(self._pages), workload.opening()

        def pages_read(state: Any) -> int:
            return (len(state["messages"]) - len(opening)) // 2

        def model(state: Any) -> dict[str, list[Message]]:
            if pages_read(state) < steps:
                # Background writes would go on untimed through a pause, or after the last step.
                pace(pages_read(state), may_pause=self.mode == "sync")
            return {"messages": [workload.reply(pages_read(state), steps)]}

        def tool(state: Any) -> dict[str, list[Message]]:
            return {"messages": [workload.result(workload.reply(pages_read(state), steps), self._pages)]}

        builder: StateGraph[Any] = StateGraph(self.state)
        builder.add_node("model", model)
        builder.add_node("tool", tool)
        builder.add_edge(START, "model")
        builder.add_conditional_edges("model", lambda state: "tool" if pages_read(state) < steps else END)
        builder.add_edge("tool", "model")
        self._graph = builder.compile(checkpointer=self._saver)
        self._graph.invoke({"messages": opening}, THREAD, durability=self.mode)
        pace(steps)
        return durable_journal(self._saver.conn)

    def time_loads(self) -> list[Time]:
        rows = self._saver.conn.execute("SELECT checkpoint_id FROM checkpoints ORDER BY 1 DESC").fetchall()
        newest = [row["checkpoint_id" if self._task.url else 0] for row in rows]
        return [self._time_load(newest[back], back) for back in self.resume_points]

    def _time_load(self, checkpoint_id: str, back: int) -> Time:
        stopwatch = Stopwatch()
        if not self._task.url:
            self._graph.checkpointer = self._connect()
        state = self._graph.get_state({"configurable": {**THREAD["configurable"], "checkpoint_id": checkpoint_id}})
        time = stopwatch.read()
        assert len(state.values["messages"]) == len(workload.opening()) + 2 * len(self._pages) + 1 - back
        return time


class Deltas(Default):
    state = DeltasOnly
    mode = "sync"


class Snapshots(Default):
    state = DeltasAndSnapshots
    mode = "sync"
    # Spread over the 100 updates from one snapshot to the next.
    resume_points = range(5, 100, 10)
