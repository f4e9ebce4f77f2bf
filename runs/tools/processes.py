"""The pool of child processes that runs one agent version's tools."""

import functools
import mimetypes
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from runs.agents.definition import Definition, Tool
from runs.tools.process import Frame, ProcessLost, ToolProcess

# Starting the interpreter and importing the tool's file are not charged to the tool's own timeout.
START_SECONDS = 60.0
# Long enough to outlast a slow model call.
IDLE_SECONDS = 300.0
TEXT = "text/plain"

OutcomeKind = Literal["ok", "raised", "timeout", "crashed", "not_started", "absent"]


@dataclass(frozen=True)
class CallContext:
    run_id: str
    inputs: dict[str, Any]
    idempotency_key: str


@dataclass(frozen=True)
class Outcome:
    kind: OutcomeKind
    content: bytes
    media_type: str
    trace: str = ""
    passing: bool = False
    full_size: int | None = None
    in_doubt: bool = False


class ToolPool:
    def __init__(self, folder: Path, definition: Definition, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folder = folder.absolute()
        self._definition = definition
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._idle: dict[ToolProcess, float] = {}  # with the time it is reaped, soonest first
        self._busy: set[ToolProcess] = set()
        self._reaper: threading.Thread | None = None
        self._closed = threading.Event()

    def call(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        return self._run("call", tool, arguments, context)

    def check(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        """Asks the tool's check whether a call had its effect: "absent" if not, "ok" with the result if so."""
        if tool.check is None:
            return failure("not_started", f"The tool {tool.name} has no check.")
        return self._run("check", tool, arguments, context)

    def close(self) -> None:
        """Ends every process. A call in flight comes back as "crashed", and a later one as "not_started"."""
        with self._lock:
            self._closed.set()
            idle, self._idle = self._idle, {}
            for process in self._busy:
                process.interrupt()
        for process in idle:
            process.retire()

    def _run(self, action: str, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        request = {
            "action": action,
            "python": tool.python,
            "check": tool.check,
            "arguments": arguments,
            "context": {
                "run_id": context.run_id,
                "run_inputs": context.inputs,
                "idempotency_key": context.idempotency_key,
            },
        }
        if process := self._take_idle():
            outcome = self._use(process, request, tool.timeout_seconds)
            # A process that died while idle is no reason to fail; a fresh one has the last word.
            if outcome.kind != "not_started":
                return outcome
        try:
            process = ToolProcess(self._folder, self._definition.interpreter, self._definition.env)
        except OSError as error:
            return failure("not_started", why_not_started(error, self._definition.interpreter))
        return self._use(process, request, tool.timeout_seconds)

    def _take_idle(self) -> ToolProcess | None:
        with self._lock:
            return self._idle.popitem()[0] if self._idle else None

    def _use(self, process: ToolProcess, request: dict[str, Any], timeout_seconds: float) -> Outcome:
        with self._lock:
            self._busy.add(process)
        reusable = False
        try:
            if self._closed.is_set():
                return failure("not_started", "The tool's processes have been shut down.")
            outcome = exchange(process, request, timeout_seconds)
            reusable = outcome.kind in ("ok", "raised", "absent")
            return outcome
        finally:
            self._release(process, reusable)

    def _release(self, process: ToolProcess, reusable: bool) -> None:
        with self._lock:
            self._busy.remove(process)
            if reusable and not self._closed.is_set():
                self._idle[process] = time.monotonic() + self._idle_seconds
                if self._reaper is None:
                    self._reaper = threading.Thread(target=self._reap, name="tool-reaper", daemon=True)
                    self._reaper.start()
                return
        process.kill()

    def _reap(self) -> None:
        while True:
            with self._lock:
                if not self._idle:
                    self._reaper = None
                    return
                process, due = next(iter(self._idle.items()))
                remaining = due - time.monotonic()
                if remaining <= 0:
                    del self._idle[process]
            if remaining <= 0:
                process.retire()
            else:
                self._closed.wait(remaining)


def exchange(process: ToolProcess, request: dict[str, Any], timeout_seconds: float) -> Outcome:
    entered = False
    try:
        deadline = time.monotonic() + START_SECONDS
        process.send(request, deadline)
        while (frame := process.receive(deadline)) is None:
            entered = True
            deadline = time.monotonic() + timeout_seconds
        return outcome_of(frame)
    except TimeoutError:
        ending = process.kill()
        if entered or process.left_unread():
            return failure("timeout", ending.after(f"The tool was stopped after {timeout_seconds:g} seconds."))
        return failure("not_started", ending.after(f"The tool did not load within {START_SECONDS:g} seconds."))
    except ProcessLost:
        # The channel can close a moment before the exit code is there.
        ending = process.retire()
        if entered or process.left_unread():
            return failure("crashed", ending.after(f"The tool's process {ending.cause}."))
        return failure("not_started", ending.after(f"The tool's process {ending.cause} before the tool was called."))


def outcome_of(frame: Frame) -> Outcome:
    fields = frame.header
    media_type = media_type_of(fields["file_name"]) if fields.get("file_name") else None
    return Outcome(
        kind=fields["kind"],
        content=frame.body,
        media_type=media_type or fields.get("media_type", TEXT),
        trace=fields.get("trace", ""),
        passing=fields.get("passing", False),
        in_doubt=fields.get("in_doubt", False),
        full_size=fields.get("full_size"),
    )


def failure(kind: OutcomeKind, message: str) -> Outcome:
    return Outcome(kind, message.encode(errors="replace"), TEXT)


def why_not_started(error: OSError, interpreter: str | None) -> str:
    python = interpreter or sys.executable
    culprit = f" ({error.filename})" if error.filename and str(error.filename) != python else ""
    return f"The interpreter {python} could not be started: {error.strerror}{culprit}."


def media_type_of(file_name: str) -> str | None:
    return media_types().get(Path(file_name).suffix.lower())


@functools.cache
def media_types() -> dict[str, str]:
    """Python's own table and not the machine's, so that every worker gives the same answer."""
    return {
        **mimetypes.MimeTypes().types_map[True],
        **dict.fromkeys((".log", ".toml", ".yaml", ".yml", ".ini", ".sql", ".diff", ".patch", ".jsonl"), TEXT),
        ".md": "text/markdown",
        ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    }
