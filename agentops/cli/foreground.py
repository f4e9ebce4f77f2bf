"""Driving a run from a terminal, with its progress and Ctrl-C."""

import os
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import NoReturn

from django.db import connections

from access.actors import Actor
from access.errors import Conflict
from agentops.cli.budgets import Warnings
from agentops.cli.output import note
from agentops.cli.reading import STAND_IN_LABEL, print_run
from runs import actions
from runs.describing import describe
from runs.engine import leases
from runs.engine.foreground import drive_until_stopped
from runs.models import Run
from runs.record import events as e

_INTERRUPTED = 130
_WORTH_TELLING = (
    *(e.ToolResult, e.ModelFaulted, e.CallInterrupted, e.CallSettled, e.EpochStarted),
    *(e.SubtaskStarted, e.SubtaskEnded),
)
# Set by the first Ctrl-C.
pausing = threading.Event()


def drive_new(actor: Actor, run: Run, detach: bool, quiet: bool) -> None:
    """For a run that was made with `leased=not detach`, or that an earlier sending of the same command made."""
    if detach:
        print_run(actor, run)
        return
    ours = run.lease_host == leases.this_host() and run.lease_process.startswith(f"{os.getpid()}@")
    finish(actor, drive(actor, run, quiet, leased=ours))


def finish(actor: Actor, run: Run) -> NoReturn:
    print_run(actor, run)
    sys.exit(0 if run.status == "completed" else 1)


def drive(actor: Actor, run: Run, quiet: bool, leased: bool = False) -> Run:
    warnings = Warnings(run.workspace)

    def tell(event: e.Event) -> None:
        if isinstance(event.payload, e.ModelCall):
            warnings.check()
        if not quiet and isinstance(event.payload, _WORTH_TELLING):
            # A fault belongs to the step that was being asked for.
            note(f"  step {event.step + isinstance(event.payload, e.ModelFaulted)}: {describe(event)}")

    if not quiet:
        held = not leased and leases.holder(run) == "alive"
        label = f" ({STAND_IN_LABEL})" if run.stand_in else ""
        note(f"Run {run.uid}{label}" + ("; another process is driving it, so this one watches." if held else ""))
    _pause_on_signal(actor, run)
    try:
        # A wait is told again and again, and said once.
        run = drive_until_stopped(run, tell, leased=leased, on_wait=cache(note))
    except KeyboardInterrupt:
        note(f"Stopped. `agentops resume {run.uid}` goes on from the record.")
        sys.exit(_INTERRUPTED)
    warnings.check(afresh=True)
    return run


def _pause_on_signal(actor: Actor, run: Run) -> None:
    """The first Ctrl-C lets the call in flight end, so that it is not left in doubt; the second stops at once."""

    def pause_run() -> None:
        with suppress(Conflict):
            actions.pause(actor, run.uid)
        connections.close_all()

    def on_signal(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        pausing.set()
        note("Pausing once the call in flight has ended. Press Ctrl-C again to stop now.")
        # The signal may have come in the middle of this thread's own transaction.
        threading.Thread(target=pause_run).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
