"""A file in which a process without a port keeps its state of health, for `agentops probe`."""

import json
import logging
import threading
import time
from pathlib import Path

from access.errors import BadInput
from agentops.celery import stopping
from agentops.readiness import readiness
from agentops.worker import last_busy

log = logging.getLogger(__name__)
BEAT_SECONDS = 5.0
# A seal of a large workspace is one chore, and may take minutes.
STUCK_SECONDS = 600.0


def start_pulse(path: Path) -> None:
    """What a former process left there must not speak for this one."""
    try:
        _write(path, {"started": False})
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    threading.Thread(target=_beat_until_stopped, args=[path], name="pulse", daemon=True).start()


def health() -> dict[str, bool]:
    return readiness() | {name: time.monotonic() - at < STUCK_SECONDS for name, at in last_busy.copy().items()}


def _beat_until_stopped(path: Path) -> None:
    while not stopping.is_set():
        try:
            _write(path, health())
        except OSError as error:
            log.warning("%s cannot be written: %s", path, error.strerror)
        stopping.wait(BEAT_SECONDS)


def _write(path: Path, checks: dict[str, bool]) -> None:
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(checks))
    draft.replace(path)
