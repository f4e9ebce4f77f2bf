"""Whether this process has what a run needs. One that lacks it must call nothing: no tool, and no check either."""

import os

from access.errors import BadInput
from runs.agents.definition import Definition
from runs.engine.endpoints import find_endpoint
from runs.engine.guards import Halt


def unset_variables(definition: Definition) -> list[str]:
    return [name for name in definition.env if name not in os.environ]


def lacking(definition: Definition, endpoint: str | None) -> Halt | None:
    try:
        if endpoint is not None:
            find_endpoint(endpoint)
    except BadInput as error:
        return Halt("no_endpoint", str(error))
    if unset := unset_variables(definition):
        return Halt(
            "missing_env", f"The agent's tools need {', '.join(unset)}, which is not set. It may be set to nothing."
        )
    return None
