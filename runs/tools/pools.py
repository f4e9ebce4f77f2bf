"""One pool of tool processes for each agent version that this process drives."""

import atexit
import threading
from typing import Any, Protocol

from access.models import Workspace
from runs.agents.definition import Definition, Tool
from runs.agents.versions import unpack
from runs.models import AgentVersion
from runs.tools.processes import CallContext, Outcome, ToolPool

_pools: dict[str, ToolPool] = {}
_lock = threading.Lock()


class ToolRunner(Protocol):
    def call(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome: ...

    def check(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome: ...


def pool_for(workspace: Workspace, version: AgentVersion, definition: Definition) -> ToolPool:
    with _lock:
        if version.digest not in _pools:
            _pools[version.digest] = ToolPool(unpack(workspace, version), definition)
        return _pools[version.digest]


@atexit.register
def close_pools() -> None:
    with _lock:
        while _pools:
            _pools.popitem()[1].close()
