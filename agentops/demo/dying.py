"""A driver that really dies, so that the story's restart is no staged event. Its run's id comes on standard input.

It is killed after a tool has had its effect and before the result is recorded, where a crash hurts most.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from agentops import startup

_MOST_SECONDS = 120


@contextmanager
def doomed_driver() -> Iterator[Callable[[str], None]]:
    """Gives a function that hands it a run and waits for its death. It starts early, as its imports take a while."""
    # In a session of its own, Ctrl-C does not reach it; it ends when its input does.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True) as process:

        def drive(run_id: str) -> None:
            process.communicate(run_id, _MOST_SECONDS)

        try:
            yield drive
        finally:
            process.kill()


def _die_after_tools(point: str) -> None:
    if point == "tools_returned":
        os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    startup.start()
    from runs.engine import crashpoints, leases
    from runs.engine.driver import drive
    from runs.engine.session import Conduct

    import_module("agentops.demo.endpoint")
    crashpoints.watchers.append(_die_after_tools)
    if (run_id := sys.stdin.read()) and (lease := leases.acquire(run_id)):
        drive(lease, Conduct(foreground=True))


if __name__ == "__main__":
    main()
