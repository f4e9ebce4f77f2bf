"""The stand-in in a process of its own, which counts the requests that it holds."""

import multiprocessing
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from agentops.demo.standin import Answer, Call, StandIn
from benchmarks import workload

STEPS = 10
API_KEY = "benchmark"
# What DeepSeek's tokenizer makes of the workload's log.
BYTES_A_TOKEN = 2.3
GATHER_SECONDS = 120


class Brain:
    """It answers no request until it holds `together` of them, so they all come back in the same instant."""

    def __init__(self, latency: float, together: int) -> None:
        self._latency, self._together = latency, together
        self._lock, self._gathered = threading.Lock(), threading.Event()
        self._held = self.most_held = self.requests = 0

    def __call__(self, request: workload.Message) -> Answer:
        with self._lock:
            self._held += 1
            self.requests += 1
            self.most_held = max(self.most_held, self._held)
            if self._held >= self._together:
                self._gathered.set()
        self._gathered.wait(GATHER_SECONDS)
        self._gathered.set()
        time.sleep(self._latency)
        with self._lock:
            self._held -= 1
        reply = workload.reply(sum(message["role"] == "tool" for message in request["messages"]), STEPS - 1)
        calls = [Call(workload.TOOL, call["function"]["arguments"]) for call in reply.get("tool_calls", [])]
        return Answer(reply["content"], reply["reasoning_content"], calls)


class Model:
    api_key = API_KEY

    def __init__(self, pid: int, pipe: Connection) -> None:
        self.pid, self._pipe, self.url = pid, pipe, pipe.recv()

    def counts(self) -> Any:
        """How many requests it has had, and the most that it held at once."""
        self._pipe.send(None)
        return self._pipe.recv()


@contextmanager
def open_model(latency: float, together: int) -> Iterator[Model]:
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=_serve, args=[latency, together, theirs], daemon=True)
    with theirs:
        process.start()
    try:
        yield Model(process.pid, ours)
    finally:
        process.kill()
        process.join()


def _serve(latency: float, together: int, pipe: Connection) -> None:
    brain = Brain(latency, together)
    with StandIn(brain, api_key=API_KEY, count_tokens=lambda text: int(len(text) / BYTES_A_TOKEN)) as server:
        pipe.send(server.url)
        while pipe.recv() is None:
            pipe.send((brain.requests, brain.most_held))
