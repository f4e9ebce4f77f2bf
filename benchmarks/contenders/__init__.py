"""The systems under test. Each is imported only in its own process, after its environment is set."""

import os
import pkgutil
from pathlib import Path
from typing import Any

OURS = "AgentOps"
OURS_FULL = "AgentOps, full path"
LANGGRAPH_DELTAS = "LangGraph, deltas only"
LANGGRAPH_SNAPSHOTS = "LangGraph, deltas and snapshots"
LANGGRAPH_DEFAULT = "LangGraph, default"
DBOS_TUNED = "DBOS, tuned"
DBOS_DEFAULT = "DBOS, default"
FLOOR = "Floor: the driver and zstd"

CLASSES = {
    OURS: "ours:InProcess",
    OURS_FULL: "ours:FullPath",
    LANGGRAPH_DELTAS: "graphs:Deltas",
    LANGGRAPH_SNAPSHOTS: "graphs:Snapshots",
    LANGGRAPH_DEFAULT: "graphs:Default",
    DBOS_TUNED: "workflows:Tuned",
    DBOS_DEFAULT: "workflows:Default",
    FLOOR: "floor:Floor",
}
# The caller's own settings could name a real database, or turn on tracing to a hosted service.
_FOREIGN_SETTINGS = ("AGENTOPS_", "DATABASE_URL", "REDIS_URL", "DEEPSEEK_", "DBOS", "LANGCHAIN_", "LANGSMITH_", "OTEL_")


def load(name: str, folder: Path, url: str = "") -> Any:
    for variable in [variable for variable in os.environ if variable.startswith(_FOREIGN_SETTINGS)]:
        del os.environ[variable]
    os.environ.update(
        AGENTOPS_HOME=str(folder),
        DATABASE_URL=url,
        LANGSMITH_TRACING="false",
        # Otherwise a DeltaChannel takes a snapshot every 5,000 supersteps, whatever its own frequency.
        LANGGRAPH_DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT=str(10**9),
        no_proxy="127.0.0.1",
    )
    if name in (OURS, OURS_FULL):
        from agentops.startup import start

        start()
    return pkgutil.resolve_name(f"{__name__}.{CLASSES[name]}")
