"""The parent of the process that runs tools: drains its output, and kills all it started when the lifeline closes.

A thread could not do this while a tool holds the interpreter's lock, and the kernel's parent-death signal fires when
the spawning thread ends and reaches no grandchild.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys

from .wire import CALL_MARK, OUTPUT_TAIL_BYTES

PR_SET_CHILD_SUBREAPER = 36
# A fork of the pool's process keeps the lifeline open, so we also look at who our parent is.
PARENT_CHECK_MILLISECONDS = 500
PIPE_BYTES = 2**16


def supervise(runner: int, lifeline: int, output: int) -> None:
    """Ends by reporting the runner's exit code and last output on the lifeline, and killing the process group."""
    try:
        parent = os.getppid()
        adopt_orphans()
        os.set_blocking(output, False)
        tail = bytearray()
        status = watch(runner, parent, lifeline, output, tail)
        if status is None:
            os.kill(runner, signal.SIGKILL)
            status = os.waitpid(runner, 0)[1]
        kill_descendants()
        read_output(output, tail)
        os.write(lifeline, b"%d\n%s" % (os.waitstatus_to_exitcode(status), tail.rpartition(CALL_MARK)[2]))
    finally:
        os.killpg(0, signal.SIGKILL)


def watch(runner: int, parent: int, lifeline: int, output: int, tail: bytearray) -> int | None:
    """The runner's wait status once it ends, or None once it is no longer wanted."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    poller = select.poll()
    for descriptor in (lifeline, output, woken):
        poller.register(descriptor, select.POLLIN)
    while os.getppid() == parent:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == runner:
            return status
        for descriptor, _ in poller.poll(0 if ended else PARENT_CHECK_MILLISECONDS):
            if descriptor == lifeline:
                return None
            if descriptor == output:
                read_output(output, tail)
            else:
                os.read(woken, PIPE_BYTES)
    return None


def read_output(output: int, tail: bytearray) -> None:
    with contextlib.suppress(BlockingIOError):
        tail += os.read(output, PIPE_BYTES)
    del tail[:-OUTPUT_TAIL_BYTES]


def adopt_orphans() -> None:
    """On Linux, a descendant that leaves the process group still becomes our child when its parent dies."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    # Ends with ChildProcessError when no child is left, or with another OSError where there is no /proc.
    with contextlib.suppress(OSError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            children = own_children()
            if not children:
                return
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)


def own_children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children
