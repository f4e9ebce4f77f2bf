"""How a cancel reaches the calls that a driver is waiting on."""

import time

from runs.agents.definition import Effect
from runs.record.ledger import CONSEQUENTIAL
from runs.tools.abort import Abort

# Stopping a payment cannot take it back and only loses its answer, so it gets this long to end by itself.
GRACE_SECONDS = 5.0


class Cancellation:
    def __init__(self) -> None:
        self.at_once, self._after_grace = Abort(), Abort()
        # In any way, at the last look.
        self.run_has_stopped = False
        self._seen_at: float | None = None

    def of_call(self, effect: Effect) -> Abort:
        return self._after_grace if effect in CONSEQUENTIAL else self.at_once

    def notice(self) -> None:
        """Call again and again while the run is cancelled."""
        self._seen_at = self._seen_at or time.monotonic()
        self.at_once.fire()
        if time.monotonic() - self._seen_at >= GRACE_SECONDS:
            self._after_grace.fire()
