"""The places in a step where a crash hurts, named so that a test can die at each."""

from collections.abc import Callable
from typing import Literal

Point = Literal[
    "before_request",
    "reply_received",
    "reply_committed",
    "before_tools",
    "tools_returned",
    "results_committed",
    "summary_received",
    "summary_committed",
    "epoch_committed",
]
watchers: list[Callable[[Point], None]] = []


def reach(point: Point) -> None:
    for watcher in watchers:
        watcher(point)
