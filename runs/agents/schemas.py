"""Learns each tool's description and schema in a child process, by importing its code or asking its server."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import msgspec

from runs.agents.definition import Definition, Tool
from runs.agents.document import Document
from runs.agents.files import write_files
from runs.agents.servers import describe_served
from runs.tools import processes
from runs.tools.lanes import python_lane
from runs.tools.process import Frame, ProcessLost, ToolProcess


def describe_tools(document: Document, definition: Definition, files: dict[str, bytes]) -> dict[str, Tool]:
    if not definition.tools:
        return {}
    # From a copy, as a worker will: code that needs a file we leave out fails now, and not in a run.
    with tempfile.TemporaryDirectory(prefix="agentops-", ignore_cleanup_errors=True) as copy:
        write_files(files, Path(copy))
        tools = definition.tools | describe_served(document, definition, Path(copy))
        with_code = [tool for tool in tools.values() if tool.python or tool.check]
        return tools | (describe_code(document, definition, with_code, Path(copy)) if with_code else {})


def describe_code(document: Document, definition: Definition, tools: list[Tool], copy: Path) -> dict[str, Tool]:
    try:
        process = python_lane(definition).start(copy)
    except OSError as error:
        raise document.fault(("interpreter",), processes.why_not_started(error, definition.interpreter)) from None
    try:
        require_python(document, process, definition.interpreter)
        return {tool.name: describe(document, process, tool) for tool in tools}
    finally:
        process.kill()


def require_python(document: Document, process: ToolProcess, interpreter: str | None) -> None:
    try:
        ask(process, {"action": "greet"})
    except (ProcessLost, TimeoutError):
        cause = f"{interpreter or 'the interpreter'} did not start as Python 3.9 or later."
        raise document.fault(("interpreter",), process.retire().after(cause)) from None


def describe(document: Document, process: ToolProcess, tool: Tool) -> Tool:
    key = "python" if tool.python else "check"
    names = list(tool.parameters.get("properties", ()))
    try:
        frame = ask(process, {"action": "describe", "python": tool.python, "check": tool.check, "names": names})
    except TimeoutError:
        cause = process.kill().after(f"importing it took more than {processes.START_SECONDS:g} seconds.")
    except ProcessLost:
        ending = process.retire()
        cause = ending.after(f"the process that imported it {ending.cause}.")
    else:
        if frame.header["kind"] == "ok":
            found = json.loads(frame.body)
            found["description"] = tool.description or found.get("description", "")
            return msgspec.structs.replace(tool, **found)
        key, cause = frame.header["key"], frame.body.decode(errors="replace")
    raise document.fault(("tools", tool.name, key), f"cannot load {getattr(tool, key)}: {cause}")


def ask(process: ToolProcess, request: dict[str, Any]) -> Frame:
    deadline = time.monotonic() + processes.START_SECONDS
    process.send(request, deadline)
    frame = process.receive(deadline)
    if frame is None:
        raise ProcessLost
    return frame
