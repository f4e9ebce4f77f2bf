"""Which processes may serve a call. A process stays in the lane that it was started for."""

from dataclasses import dataclass
from pathlib import Path

from runs.agents.definition import Definition
from runs.connectors.declared import Connector, Http, Mcp
from runs.tools.process import ToolProcess

# Passed on to the connectors that speak HTTP, if the agent's `env` names them.
NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class Lane:
    env: tuple[str, ...]
    interpreter: str | None = None
    # Empty for the agent's own Python functions.
    connector: str = ""
    secrets: tuple[str, ...] = ()
    # Set where a process holds state that is one run's own.
    run_id: str = ""

    def start(self, folder: Path) -> ToolProcess:
        return ToolProcess(folder, self.interpreter, self.env, bool(self.connector), self.secrets)


def python_lane(definition: Definition) -> Lane:
    return Lane(tuple(name for name in definition.env if name not in definition.connector_env), definition.interpreter)


def connector_lane(definition: Definition, connector: Connector, run_id: str) -> Lane:
    """Under our own interpreter, which has the drivers, and with no other tool's secrets."""
    network = [name for name in definition.env if name.upper() in NETWORK_VARIABLES]
    return Lane(
        env=(*connector.variables, *(network if isinstance(connector, Http | Mcp) else ())),
        connector=f"{type(connector).__name__} {connector.name}",
        secrets=connector.secrets,
        run_id=run_id if isinstance(connector, Mcp) and not connector.shared else "",
    )
