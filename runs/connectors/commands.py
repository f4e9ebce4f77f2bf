"""One shell command, started in a declared folder. Nothing keeps it there."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

from runs.connectors.calls import Call, Failure
from runs.tools.child import results

# Of the output's start, and as much again of its end.
KEPT_BYTES = 5 * 2**20
# A command that prints more is taken to be endless.
MAX_BYTES = 100 * 10**6
READ_BYTES = 2**16
# A job in the background keeps the pipe open, so the shell's end must be looked for.
EXIT_CHECK_SECONDS = 0.05
DRAIN_SECONDS = 0.2


class Output:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0
        self.closed = False

    def read(self, seconds: float) -> bool:
        """Whether anything came within that time."""
        if not select.select([self._pipe], [], [], seconds)[0]:
            return False
        chunk = os.read(self._pipe, READ_BYTES)
        self.closed = not chunk
        self.size += len(chunk)
        (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(chunk)
        del self._tail[:-KEPT_BYTES]
        return bool(chunk)

    def kept(self) -> bytes:
        left_out = self.size - len(self._head) - len(self._tail)
        gap = f"\n[Cut: {left_out:,} bytes are left out here.]\n" if left_out else ""
        return b"".join([self._head, gap.encode(), self._tail])


def run(folder: Path, call: Call, withheld: Collection[str]) -> results.Result:
    env = {name: value for name, value in os.environ.items() if name not in withheld}
    call.enter()
    deadline = time.monotonic() + call.timeout_seconds
    with subprocess.Popen(
        ["/bin/sh", "-c", call.arguments["command"]],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    ) as shell:
        assert shell.stdout is not None
        output = Output(shell.stdout.fileno())
        while (code := shell.poll()) is None and time.monotonic() < deadline and output.size <= MAX_BYTES:
            if output.closed:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    shell.wait(deadline - time.monotonic())
            else:
                output.read(EXIT_CHECK_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(shell.pid, signal.SIGKILL)
        drained_by = time.monotonic() + DRAIN_SECONDS
        while output.read(0) and time.monotonic() < drained_by:
            pass
    if code is None and output.size > MAX_BYTES:
        stopped = f"The command ran, and was stopped when it had printed {MAX_BYTES // 10**6} MB."
        raise Failure(f"{stopped}\n{output.kept().decode(errors='replace')}", "permanent")
    if code is None:
        stopped = f"The command was stopped after {call.timeout_seconds:g} seconds."
        raise Failure(f"{stopped}\n{output.kept().decode(errors='replace')}".strip(), "in_doubt")
    # A command that ends badly has still run: failing tests are a result, and can be cited.
    ending = f"Exit code {code}" if code >= 0 else f"Killed by signal {-code}"
    return results.Result(f"[{ending}]\n".encode() + output.kept(), results.TEXT)
