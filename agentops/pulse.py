"""A file in which a process without a port keeps its state of health, for `agentops probe`."""

import json
import logging
import threading
from pathlib import Path

from access.errors import BadInput
from agentops.beating import last_busy, stuck_threads
from agentops.celery import stopping
from agentops.readiness import readiness

log = logging.getLogger(__name__)
BEAT_SECONDS = 5.0


def start_pulse(path: Path) -> None:
    """What a former process left there must not speak for this one."""
    try:
        _write(path, {"started": False})
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    threading.Thread(target=_beat_until_stopped, args=[path], name="pulse", daemon=True).start()


def health() -> dict[str, bool]:
    return readiness() | dict.fromkeys(last_busy.copy(), True) | dict.fromkeys(stuck_threads(), False)


def _beat_until_stopped(path: Path) -> None:
    while not stopping.is_set():
        _try_to_write(path, health())
        stopping.wait(BEAT_SECONDS)
    _try_to_write(path, {"running": False})


def _try_to_write(path: Path, checks: dict[str, bool]) -> None:
    try:
        _write(path, checks)
    except OSError as error:
        log.warning("%s cannot be written: %s", path, error.strerror)


def _write(path: Path, checks: dict[str, bool]) -> None:
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(checks))
    draft.replace(path)
