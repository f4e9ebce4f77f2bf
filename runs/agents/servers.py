"""Asks each MCP server for its tools, while an agent is deployed."""

import json
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from runs.agents.definition import RETRY_REASON, Definition, Tool
from runs.agents.document import Document
from runs.agents.foreign import adopt
from runs.agents.wording import did_you_mean, shown
from runs.connectors.declared import Mcp
from runs.connectors.variables import masked, unset
from runs.tools import processes
from runs.tools.lanes import connector_lane
from runs.tools.process import ProcessLost

MAX_DESCRIPTION_CHARACTERS = 10_000
MAX_NAMES_SHOWN = 30


def with_found_command(document: Document, tool: Tool, files: Collection[str]) -> Tool:
    """A server starts in a copy of the version's files, which has no virtual environment or node_modules."""
    server = tool.connector
    if not isinstance(server, Mcp) or "/" not in server.command or server.command.startswith("${"):
        return tool
    if os.path.normpath(server.command) in files:
        return tool
    expanded = os.path.expanduser(server.command)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    command = os.path.normpath(document.file.parent.resolve() / expanded)
    return replace(tool, connector=replace(server, command=command))


def describe_served(document: Document, definition: Definition, copy: Path) -> dict[str, Tool]:
    """The agent's MCP tools, with the schemas and descriptions that their servers give now."""
    listings: dict[str, dict[str, Any]] = {}
    described = {}
    for name, tool in definition.tools.items():
        if isinstance(server := tool.connector, Mcp):
            if server.name not in listings:
                listings[server.name] = list_tools(document, definition, server, copy)
            described[name] = describe(document, tool, server, listings[server.name])
    return described


def list_tools(document: Document, definition: Definition, server: Mcp, copy: Path) -> dict[str, Any]:
    key = ("mcp", server.name, "command" if server.command else "url")
    if missing := unset(server.variables):
        cause = f"deploying asks the server for its tools, which needs {', '.join(missing)} to be set here."
        raise document.fault(key[:2], cause)
    process = connector_lane(definition, server, "").start(copy)
    try:
        deadline = time.monotonic() + processes.START_SECONDS
        process.send({"action": "describe", "connector": msgspec.to_builtins(server)}, deadline)
        frame = process.receive(deadline)
        assert frame is not None
        if frame.header["kind"] == "ok":
            listing: dict[str, Any] = json.loads(masked(frame.body, server.secrets, is_error=False))
            process.retire()
            return listing
        cause = frame.body.decode(errors="replace")
    except TimeoutError:
        cause = f"The MCP server {server.name} did not list its tools within {processes.START_SECONDS:g} seconds."
    except ProcessLost:
        cause = f"The process that spoke to the MCP server {server.name} {process.retire().cause}."
    finally:
        ending = process.kill()
    raise document.fault(key, masked(ending.after(cause).encode(), server.secrets, is_error=True).decode())


def describe(document: Document, tool: Tool, server: Mcp, listing: dict[str, Any]) -> Tool:
    path = ("tools", tool.name)
    if server.tool not in listing:
        names = ", ".join(map(shown, list(listing)[:MAX_NAMES_SHOWN])) or "none"
        hint = did_you_mean(server.tool, listing) or f" It has: {names}."
        raise document.fault((*path, "mcp"), f"the server {server.name} has no tool {shown(server.tool)}.{hint}")
    try:
        schema = adopt(listing[server.tool]["schema"])
    except ValueError as error:
        raise document.fault((*path, "mcp"), f"the schema that the server gives for {server.tool} {error}") from None
    if argument := server.idempotency_argument:
        if schema["properties"].pop(argument, None) is None:
            cause = f"{server.tool} has no argument {shown(argument)}.{did_you_mean(argument, schema['properties'])}"
            raise document.fault((*path, "idempotency_argument"), cause)
        schema["required"] = [name for name in schema.get("required", ()) if name != argument]
    if RETRY_REASON in schema["properties"]:
        raise document.fault((*path, "mcp"), f"{server.tool} has an argument '{RETRY_REASON}', which is reserved.")
    description = tool.description or listing[server.tool]["description"].strip()[:MAX_DESCRIPTION_CHARACTERS]
    return replace(tool, description=description, parameters=schema)
