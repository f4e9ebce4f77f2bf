"""The record keeps time as whole milliseconds since 1970, which every database stores and hashes alike."""

import time
from datetime import UTC, datetime

HOUR_MS = 3_600_000
# How far the clock of a worker may be behind that of the host that queues a run, without delaying it.
_SKEW_MS = 2000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def back_of_the_line() -> int:
    """The `wake_ms` of a run that is due now, after those that already are."""
    return now_ms() - _SKEW_MS


def as_datetime(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / 1000, UTC)


def now() -> datetime:
    return as_datetime(now_ms())
