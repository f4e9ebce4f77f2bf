"""Runs `python -m agentops` in a process of its own, forked from one that has imported the libraries.

Those imports are most of what a short command costs.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.support.libraries"])


def run_forked(arguments, env, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder) / name for name in ("stdout", "stderr")]
        process = _forks.Process(target=_command, args=(arguments, env, cwd, outputs))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_bytes() for path in outputs))


def _command(arguments, env, cwd, outputs):
    for descriptor, path in enumerate(outputs, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    try:
        runpy.run_module("agentops", run_name="__main__", alter_sys=True)
    finally:
        # `multiprocessing` ends its processes without them.
        atexit._run_exitfuncs()
