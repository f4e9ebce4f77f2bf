"""The record keeps time as whole milliseconds since 1970, which every database stores and hashes alike."""

import time
from datetime import UTC, datetime

HOUR_MS = 3_600_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def as_datetime(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / 1000, UTC)


def now() -> datetime:
    return as_datetime(now_ms())
