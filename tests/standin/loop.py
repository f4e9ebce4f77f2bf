"""A bare agent loop that shapes requests as the engine does, to try the brains without it."""

import hashlib
import importlib.util
import json
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import agentops.demo
from runs.agents.folder import read_folder
from tests.standin.chat import MODEL, result, tool, user

AGENTS = Path(agentops.demo.__file__).with_name("agents")


@cache
def load_agent(name):
    """The folder's tool schemas, and its functions by name."""
    tools = read_folder(AGENTS / name).definition.tools.values()
    spec = importlib.util.spec_from_file_location("tools", AGENTS / name / "tools.py")
    module = importlib.util.module_from_spec(spec)
    with patch.object(sys, "path", [str(AGENTS / name), *sys.path]), patch.object(sys, "dont_write_bytecode", True):
        spec.loader.exec_module(module)
    return [tool(t.name, **t.parameters) for t in tools], {t.name: getattr(module, t.name) for t in tools}


class Loop:
    def __init__(self, client, schemas, functions, *, inputs, compact_every=None, edit_summary=str):
        self.client, self.tools = client, [*schemas, tool("read_evidence")]
        self.functions = functions
        self.compact_every, self.edit_summary = compact_every, edit_summary
        self.opening = [{"role": "system", "content": "Work."}, user(f"Do the job.\n\nInputs: {json.dumps(inputs)}")]
        self.steps, self.summaries = [], []

    def run(self, max_steps=200):
        history = []
        while len(self.steps) < max_steps:
            reply = self.ask(history)
            if not reply.get("tool_calls"):
                return reply["content"]
            calls = [
                (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in reply["tool_calls"]
            ]
            self.steps.append([(name, arguments) for _, name, arguments in calls])
            latest = [reply, *(result(id, self.call(name, arguments)) for id, name, arguments in calls)]
            history += latest
            if self.compact_every and len(self.steps) % self.compact_every == 0:
                self.summaries.append(
                    self.edit_summary(self.ask([*history, user("[Summary request] Sum up.")])["content"])
                )
                earlier = "\n\n".join(["[Earlier steps]", *self.summaries[-2:], "- step 1 look_up: ev_000000000000"])
                history = [user(earlier), *latest, user("[Current state]")]
        raise AssertionError(f"no answer after {max_steps} steps")

    def ask(self, history):
        body = {"model": MODEL, "messages": self.opening + history, "tools": self.tools}
        # The client's typed route spends most of a run's time on converting the messages.
        return self.client.post("/chat/completions", body=body, cast_to=object)["choices"][0]["message"]

    def call(self, name, arguments):
        try:
            value = self.functions[name](**arguments)
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"
        text = value if isinstance(value, str) else json.dumps(value)
        if len(text) < 3000:
            return text
        ref = f"ev_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        lines = text.splitlines()
        heading = f"[{ref}: {len(text):,} bytes, {len(lines)} lines; shown in part, read_evidence has the rest]"
        return "\n".join([heading, *lines[:2], "[...]", *lines[-2:]])
