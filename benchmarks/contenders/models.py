"""The workload's model for AgentOps: in this process, or as the stand-in server in another."""

import multiprocessing
import re
from multiprocessing.connection import Connection

from agentops.demo.standin import Answer, Call, StandIn
from benchmarks import workload
from benchmarks.lanes import Pace
from runs.engine.completions import ChatModel, Completion

MODEL = "deepseek-flash"
API_KEY = "benchmark"
# What DeepSeek's tokenizer makes of the workload's log.
BYTES_A_TOKEN = 2.3
SUMMARY_MARK = "[Summary request]"


def asks_for_summary(body: bytes) -> bool:
    return SUMMARY_MARK.encode() in body[-1000:]


class InProcess:
    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._done = self._last_tokens = 0

    def complete(self, body: bytes, deadline_seconds: float) -> Completion:
        if asks_for_summary(body):
            message = {"content": workload.summary(self._done)}
        else:
            message = workload.reply(self._done, self._steps)
            self._done += 1
        tokens = int(len(body) / BYTES_A_TOKEN)
        cached = self._last_tokens if self._last_tokens < tokens else 0
        self._last_tokens = tokens
        usage = {"prompt_tokens": tokens, "prompt_cache_hit_tokens": cached, "completion_tokens": 60}
        finish = "tool_calls" if "tool_calls" in message else "stop"
        completion = Completion()
        completion.add({"model": MODEL, "usage": usage, "choices": [{"message": message, "finish_reason": finish}]})
        return completion


class Paced:
    """Pauses only at the start of an epoch, so that each lap pays for its own compactions."""

    def __init__(self, model: ChatModel, pace: Pace) -> None:
        self._model, self._pace = model, pace
        self._done = 0
        self._summarised = False

    def complete(self, body: bytes, deadline_seconds: float) -> Completion:
        if asks_for_summary(body):
            self._summarised = True
        else:
            self._pace(self._done, may_pause=self._summarised)
            self._done, self._summarised = self._done + 1, False
        return self._model.complete(body, deadline_seconds)


def start_stand_in(steps: int) -> tuple[str, Connection]:
    """Returns its URL, and a pipe whose closing ends it."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    processes.Process(target=_serve, args=[steps, theirs], daemon=True).start()
    theirs.close()
    return ours.recv(), ours


def _serve(steps: int, pipe: Connection) -> None:
    def brain(request: workload.Message) -> Answer:
        messages = request["messages"]
        said = next((each["content"] for each in reversed(messages) if each["role"] == "assistant"), "")
        done = int(page[0]) + 1 if (page := re.search(r"\d+", said)) else 0
        if messages[-1]["content"].startswith(SUMMARY_MARK):
            return Answer(workload.summary(done))
        reply = workload.reply(done, steps)
        calls = [Call(workload.TOOL, call["function"]["arguments"], call["id"]) for call in reply.get("tool_calls", [])]
        return Answer(reply["content"], reply["reasoning_content"], calls)

    with StandIn(brain, api_key=API_KEY, count_tokens=lambda text: int(len(text) / BYTES_A_TOKEN)) as server:
        pipe.send(server.url)
        pipe.poll(None)
