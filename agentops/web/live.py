"""Nudges the open pages of a run when it changes. A nudge carries nothing: pages read the record themselves."""

import asyncio
import logging
import threading
from typing import Any

from channels.layers import InMemoryChannelLayer, get_channel_layer

from runs.signals import run_changed

log = logging.getLogger(__name__)

# A run that commits faster than this sends one nudge for the lot.
GATHER_SECONDS = 0.05
# A busy worker commits faster than it can nudge. The pages of the runs beyond this many find out by their poll.
MOST_DUE = 200


def group_of(run_id: str) -> str:
    return f"run.{run_id}"


class _Nudger:
    """Hands nudges to an event loop, so that a step never waits for the channel layer."""

    def __init__(self) -> None:
        self.server_loop: asyncio.AbstractEventLoop | None = None
        self._own_loop: asyncio.AbstractEventLoop | None = None
        # A loop is here for as long as it has a task that sends.
        self._due: dict[asyncio.AbstractEventLoop, set[str]] = {}
        self._lock = threading.Lock()
        self._failing = False

    def nudge(self, run_id: str) -> None:
        with self._lock:
            loop = self._loop()
            if loop is None or loop.is_closed():
                return
            if loop not in self._due:
                asyncio.run_coroutine_threadsafe(self._send_all(loop), loop)
            if len(due := self._due.setdefault(loop, set())) < MOST_DUE:
                due.add(run_id)

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        # The in-memory layer is not thread-safe, and only this process's own sockets can hear it.
        if isinstance(get_channel_layer(), InMemoryChannelLayer):
            return self.server_loop
        if self._own_loop is None:
            self._own_loop = asyncio.new_event_loop()
            threading.Thread(target=self._own_loop.run_forever, name="page-nudges", daemon=True).start()
        return self._own_loop

    async def _send_all(self, loop: asyncio.AbstractEventLoop) -> None:
        while True:
            await asyncio.sleep(GATHER_SECONDS)
            with self._lock:
                if not (due := self._due.pop(loop)):
                    return
                self._due[loop] = set()
            for run_id in due:
                await self._send(run_id)

    async def _send(self, run_id: str) -> None:
        try:
            if layer := get_channel_layer():
                await layer.group_send(group_of(run_id), {"type": "run.changed"})
            self._failing = False
        except Exception as error:
            if not self._failing:
                log.warning("Open pages cannot be nudged, and will lag by a poll: %s", error)
            self._failing = True


_nudger = _Nudger()


def connect_signals() -> None:
    """Call once in each process that serves pages or writes events. Further calls change nothing."""
    run_changed.connect(_on_run_changed, dispatch_uid=__name__)


def listen_on_this_loop() -> None:
    _nudger.server_loop = asyncio.get_running_loop()


def _on_run_changed(run_id: str, **_: Any) -> None:
    _nudger.nudge(run_id)
