"""The pool of child processes that runs one agent version's tools."""

import functools
import json
import mimetypes
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from runs.agents.definition import Definition, Tool
from runs.connectors.declared import Connector, Files, Sql
from runs.connectors.variables import masked, masked_texts, unset
from runs.tools.abort import Abort
from runs.tools.child import attachments
from runs.tools.lanes import Lane, connector_lane, python_lane
from runs.tools.process import Frame, ProcessLost, ToolProcess

# Starting the interpreter and importing the tool's file are not charged to the tool's own timeout.
START_SECONDS = 60.0
# Long enough to outlast a slow model call.
IDLE_SECONDS = 300.0
# Each is a server and two processes of ours, kept for a run that may be over.
MAX_IDLE_SESSIONS = 8
# A query or a command stops itself at the timeout, and has more to say about it than we would.
GRACE_SECONDS = 2.0
TEXT = "text/plain"
CANCELLED = "The call was stopped because its run was cancelled."

OutcomeKind = Literal["ok", "raised", "timeout", "crashed", "not_started", "absent"]


@dataclass(frozen=True)
class CallContext:
    run_id: str
    inputs: dict[str, Any]
    idempotency_key: str
    abort: Abort | None = None
    # Its accepted text, for a tool that runs only after acceptance.
    deliverable: str | None = None


@dataclass(frozen=True)
class Outcome:
    kind: OutcomeKind
    content: bytes
    media_type: str
    trace: str = ""
    passing: bool = False
    full_size: int | None = None
    in_doubt: bool = False
    # A JSON object, for people; empty if the tool attached nothing.
    attachment: bytes = b""


class Job(NamedTuple):
    lane: Lane
    request: dict[str, Any]
    timeout_seconds: float
    grace_seconds: float = 0


class Idle(NamedTuple):
    lane: Lane
    reaped_at: float


class ToolPool:
    def __init__(self, folder: Path, definition: Definition, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folder = folder.absolute()
        self._definition = definition
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._idle: dict[ToolProcess, Idle] = {}  # the longest idle first
        self._busy: set[ToolProcess] = set()
        self._reaper: threading.Thread | None = None
        self._closed = threading.Event()

    def call(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        if tool.connector is None:
            return self._run(python_job(self._definition, "call", tool, arguments, context), context.abort)
        if missing := unset(tool.connector.variables):
            return failure("not_started", f"{tool.name} needs {', '.join(missing)}, which is not set.")
        outcome = self._run(connector_job(self._definition, tool.connector, tool, arguments, context), context.abort)
        # Servers echo what they are sent, in errors above all. Everything a connector says passes here.
        secrets = tool.connector.secrets
        attached = outcome.attachment and attachments.encoded(masked_texts(json.loads(outcome.attachment), secrets))
        content = masked(outcome.content, secrets, is_error=outcome.kind != "ok")
        return replace(outcome, content=content, attachment=attached)

    def check(self, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Outcome:
        """Asks the tool's check whether a call had its effect: "absent" if not, "ok" with the result if so."""
        if tool.check is None:
            return failure("not_started", f"The tool {tool.name} has no check.")
        given = tool.defaults | arguments if tool.connector else arguments
        return self._run(python_job(self._definition, "check", tool, given, context), context.abort)

    def close(self) -> None:
        """Ends every process. A call in flight comes back as "crashed", and a later one as "not_started"."""
        with self._lock:
            self._closed.set()
            idle, self._idle = self._idle, {}
            for process in self._busy:
                process.interrupt()
        for process in idle:
            process.retire()

    def _run(self, job: Job, abort: Abort | None) -> Outcome:
        abort = abort or Abort()
        if abort.fired:
            return failure("not_started", CANCELLED)
        if process := self._take_idle(job.lane):
            outcome = self._use(process, job, abort)
            # A process that died while idle is no reason to fail; a fresh one has the last word.
            if outcome.kind != "not_started":
                return outcome
        try:
            process = job.lane.start(self._folder)
        except OSError as error:
            return failure("not_started", why_not_started(error, job.lane.interpreter))
        return self._use(process, job, abort)

    def _take_idle(self, lane: Lane) -> ToolProcess | None:
        with self._lock:
            process = next((process for process, idle in reversed(self._idle.items()) if idle.lane == lane), None)
            if process:
                del self._idle[process]
            return process

    def _use(self, process: ToolProcess, job: Job, abort: Abort) -> Outcome:
        with self._lock:
            self._busy.add(process)
        reusable = False
        try:
            if self._closed.is_set():
                return failure("not_started", "The tool's processes have been shut down.")
            with abort.reaching(process.interrupt):
                outcome = exchange(process, job)
            answered = outcome.kind in ("ok", "raised", "absent")
            reusable = answered and not abort.fired
            # An answer that beat the abort is kept: it says what happened.
            return failure("crashed", CANCELLED) if abort.fired and not answered else outcome
        finally:
            surplus = self._release(process, job.lane, reusable)
            if surplus is process:
                process.kill()
            elif surplus:
                surplus.retire()

    def _release(self, process: ToolProcess, lane: Lane, reusable: bool) -> ToolProcess | None:
        """Returns the process that must now end, if any."""
        with self._lock:
            self._busy.remove(process)
            if not reusable or self._closed.is_set():
                return process
            self._idle[process] = Idle(lane, time.monotonic() + self._idle_seconds)
            if self._reaper is None:
                self._reaper = threading.Thread(target=self._reap, name="tool-reaper", daemon=True)
                self._reaper.start()
            sessions = [process for process, idle in self._idle.items() if idle.lane.run_id]
            if len(sessions) <= MAX_IDLE_SESSIONS:
                return None
            del self._idle[sessions[0]]
            return sessions[0]

    def _reap(self) -> None:
        while True:
            with self._lock:
                if not self._idle:
                    self._reaper = None
                    return
                process, idle = next(iter(self._idle.items()))
                remaining = idle.reaped_at - time.monotonic()
                if remaining <= 0:
                    del self._idle[process]
            if remaining <= 0:
                process.retire()
            else:
                self._closed.wait(remaining)


def python_job(definition: Definition, action: str, tool: Tool, arguments: dict[str, Any], context: CallContext) -> Job:
    request = {
        "action": action,
        "python": tool.python,
        "check": tool.check,
        "arguments": arguments,
        "context": {
            "run_id": context.run_id,
            "run_inputs": context.inputs,
            "idempotency_key": context.idempotency_key,
            "run_deliverable": context.deliverable,
        },
    }
    return Job(python_lane(definition), request, tool.timeout_seconds)


def connector_job(
    definition: Definition, connector: Connector, tool: Tool, arguments: dict[str, Any], context: CallContext
) -> Job:
    call = {
        "arguments": arguments,
        "defaults": tool.defaults,
        "effect": tool.effect,
        "timeout_seconds": tool.timeout_seconds,
        "inputs": context.inputs,
        "idempotency_key": context.idempotency_key,
    }
    request = {"action": "call", "connector": msgspec.to_builtins(connector), "call": call}
    grace = GRACE_SECONDS if isinstance(connector, Sql | Files) else 0
    return Job(connector_lane(definition, connector, context.run_id), request, tool.timeout_seconds, grace)


def exchange(process: ToolProcess, job: Job) -> Outcome:
    entered = False
    try:
        deadline = time.monotonic() + START_SECONDS
        process.send(job.request, deadline)
        while (frame := process.receive(deadline)) is None:
            entered = True
            deadline = time.monotonic() + job.timeout_seconds + job.grace_seconds
        if frame.header.get("spent"):
            return failure(frame.header["kind"], process.kill().after(frame.body.decode(errors="replace")))
        return outcome_of(frame)
    except TimeoutError:
        ending = process.kill()
        if entered or process.left_unread():
            return failure("timeout", ending.after(f"The tool was stopped after {job.timeout_seconds:g} seconds."))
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
        attachment=fields.get("attachment", "").encode(),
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
