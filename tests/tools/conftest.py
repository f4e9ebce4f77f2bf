import os

import msgspec
import pytest

from runs.agents.folder import read_folder
from runs.tools.processes import CallContext, ToolPool
from tests.support.folders import HEAD, write_folder, write_tools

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


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    """Makes an agent from the tables of its manifest. `variables` stay set until the module's tests are over."""
    agents = []

    def make(tables, files=(), **variables):
        for name, value in variables.items():
            patch.setenv(name, str(value))
        agents.append(Agent(write_folder(tmp_path_factory.mktemp("agent"), HEAD + tables, files)))
        return agents[-1]

    with pytest.MonkeyPatch.context() as patch:
        yield make
    for agent in agents:
        agent.pool.close()
