"""One tool process, seen from our side: start it, exchange frames with it, stop it."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from runs.connectors.variables import masked_tail
from runs.tools.child import wire

LAUNCH_SCRIPT = Path(__file__).parent / "child" / "launch.py"
BASE_VARIABLES = ("PATH", "HOME", "TMPDIR", "TZ", "LANG", "LANGUAGE")
# The supervisor needs milliseconds to clear up; the rest is for a loaded machine.
REPORT_SECONDS = 2.0
# Time for an idle process to flush its files and run its exit handlers.
RETIRE_SECONDS = 1.0
READ_BYTES = 2**18


class ProcessLost(Exception):
    """The process died, or sent something that is not a frame."""


class Frame(NamedTuple):
    header: dict[str, Any]
    body: bytes


class Ending(NamedTuple):
    exit_code: int
    output: str

    @property
    def cause(self) -> str:
        if self.exit_code >= 0:
            return f"exited with code {self.exit_code}"
        try:
            return f"was killed by signal {signal.Signals(-self.exit_code).name}"
        except ValueError:
            return f"was killed by signal {-self.exit_code}"

    def after(self, sentence: str) -> str:
        return f"{sentence} Its last output:\n{self.output}" if self.output else sentence


def environment(declared: Iterable[str]) -> dict[str, str]:
    wanted = {*BASE_VARIABLES, *declared}
    passed = {name: value for name, value in os.environ.items() if name in wanted or name.startswith("LC_")}
    return {**passed, "PYTHONDONTWRITEBYTECODE": "1"}


class ToolProcess:
    """Used by one thread at a time, except for `interrupt`. Deadlines are in `time.monotonic()` seconds."""

    def __init__(
        self,
        folder: Path,
        interpreter: str | None,
        env: Iterable[str],
        for_connectors: bool = False,
        secrets: tuple[str, ...] = (),
    ) -> None:
        self._secrets = secrets
        serves = "connectors" if for_connectors else "python"
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._channel, channel = self._socket_pair(ours, theirs)
            self._lifeline, lifeline = self._socket_pair(ours, theirs)
            # The supervisor drains this pipe. We read it only if the interpreter never got that far.
            self._output, output = os.pipe()
            ours.callback(os.close, self._output)
            theirs.callback(os.close, output)
            os.set_blocking(self._output, False)
            descriptors = (channel.fileno(), lifeline.fileno(), self._output)
            self._process = subprocess.Popen(
                [interpreter or sys.executable, "-u", "-X", "utf8", LAUNCH_SCRIPT, serves, *map(str, descriptors)],
                cwd=folder,
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
                start_new_session=True,
            )
            self._descriptors = ours.pop_all()
        self._received = bytearray()
        self._ending: Ending | None = None
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self._poller.register(self._lifeline, select.POLLIN)

    @staticmethod
    def _socket_pair(ours: contextlib.ExitStack, theirs: contextlib.ExitStack) -> tuple[socket.socket, socket.socket]:
        near, far = socket.socketpair()
        far.setblocking(True)
        return ours.enter_context(near), theirs.enter_context(far)

    def send(self, request: dict[str, Any], deadline: float) -> None:
        line = json.dumps(request).encode() + b"\n"
        self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            self._channel.sendall(line)
        except ConnectionError:
            raise ProcessLost from None

    def receive(self, deadline: float) -> Frame | None:
        """The next reply, or None for the notice that the function is being entered."""
        self._fill(wire.LENGTHS.size, deadline)
        header_size, body_size = wire.LENGTHS.unpack_from(self._received)
        if header_size > wire.MAX_HEADER_BYTES or body_size > wire.MAX_BODY_BYTES:
            raise ProcessLost
        body_start = wire.LENGTHS.size + header_size
        end = body_start + body_size
        self._fill(end, deadline)
        frame, self._received = memoryview(self._received)[:end], self._received[end:]
        if not header_size:
            return None
        try:
            return Frame(json.loads(bytes(frame[wire.LENGTHS.size : body_start])), bytes(frame[body_start:]))
        except ValueError:
            raise ProcessLost from None

    def _fill(self, size: int, deadline: float) -> None:
        while len(self._received) < size:
            ready = dict(self._poller.poll(max(deadline - time.monotonic(), 0) * 1000))
            if not ready:
                raise TimeoutError
            try:
                chunk = self._channel.recv(READ_BYTES) if self._channel.fileno() in ready else b""
            except ConnectionError:
                raise ProcessLost from None
            if not chunk:
                raise ProcessLost
            self._received += chunk

    def left_unread(self) -> bool:
        """After `kill`: whether the process sent anything that we had not yet taken."""
        return bool(self._received)

    def interrupt(self) -> None:
        """Has the supervisor kill everything. Safe from any thread."""
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def retire(self) -> Ending:
        """Lets the process exit by itself, if it does so soon."""
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
            self._lifeline.settimeout(RETIRE_SECONDS)
            self._lifeline.recv(1, socket.MSG_PEEK)
        return self.kill()

    def kill(self) -> Ending:
        if self._ending is None:
            self.interrupt()
            report = b""
            with contextlib.suppress(OSError):
                self._lifeline.settimeout(REPORT_SECONDS)
                report = self._lifeline.recv(READ_BYTES)
            # Before the wait: until then the group's id cannot pass to another process.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            code, _, output = report.partition(b"\n")
            if not report:
                with contextlib.suppress(BlockingIOError):
                    output = os.read(self._output, READ_BYTES).rpartition(wire.CALL_MARK)[2]
            with contextlib.suppress(OSError):
                self._channel.setblocking(False)
                self._received += self._channel.recv(1)
            self._descriptors.close()
            text = output[-wire.OUTPUT_TAIL_BYTES :].decode(errors="replace").strip()
            text = masked_tail(text, self._secrets)
            self._ending = Ending(int(code) if report else self._process.returncode, text)
        return self._ending
