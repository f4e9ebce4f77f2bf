"""Drives a run, and SIGKILLs itself at a point of a step. Each order on standard input is served by a fork.

Forking spares every case the seconds that importing Django and `openai` take.
"""

import gc
import json
import os
import signal
import sys
from importlib import import_module
from itertools import count

import django


def drive(env, run_id, point, occurrence):
    from runs.engine import crashpoints
    from runs.engine.foreground import drive_until_stopped
    from runs.models import Run

    os.environ.update(env)
    reached = count(1)

    def die(here):
        if here == point and next(reached) == occurrence:
            os.kill(os.getpid(), signal.SIGKILL)

    crashpoints.watchers.append(die)
    drive_until_stopped(Run.objects.get(uid=run_id))


def main():
    import_module("tests.support.libraries")
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentops.settings"
    django.setup()
    for name in ("runs.engine.client", "runs.engine.foreground"):
        import_module(name)
    gc.freeze()

    for line in sys.stdin:
        if not (child := os.fork()):
            drive(*json.loads(line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
