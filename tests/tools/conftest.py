import os

import msgspec
import pytest

from runs.agents.folder import read_folder
from runs.tools.processes import CallContext, ToolPool
from tests.support.folders import write_tools

# Set it to run these tests' tools under another version of Python.
INTERPRETER = os.environ.get("TEST_TOOL_INTERPRETER")


class Agent:
    context = CallContext("run-1", {"month": "2026-07"}, "key-1")

    def __init__(self, folder):
        self.folder = folder
        self.definition = read_folder(folder).definition
        self.tools = self.definition.tools
        self.pool = ToolPool(folder, self.definition)

    def call(self, name, /, timeout_seconds=20, **arguments):
        tool = msgspec.structs.replace(self.tools[name], timeout_seconds=timeout_seconds)
        return self.pool.call(tool, arguments, self.context)


@pytest.fixture(scope="module")
def make_agent(tmp_path_factory):
    agents = []

    def make(code, settings="", files=(), interpreter=INTERPRETER):
        settings += f'\ninterpreter = "{interpreter}"' if interpreter else ""
        agents.append(Agent(write_tools(tmp_path_factory.mktemp("agent"), code, settings, files)))
        return agents[-1]

    yield make
    for agent in agents:
        agent.pool.close()
