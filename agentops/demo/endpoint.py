"""The endpoint named `stand-in`: a scripted model, served on loopback by whichever process needs it."""

import threading

from agentops.demo.standin import StandIn
from runs.engine.endpoints import Endpoint

_lock = threading.Lock()
_running: list[StandIn] = []
# Servers and workers set a pace, so that a person can watch a run; commands go at full speed.
latency_seconds = 0.0


def set_pace(seconds: float) -> None:
    global latency_seconds
    with _lock:
        latency_seconds = seconds
        for server in _running:
            server.latency = seconds


def stand_in() -> Endpoint:
    with _lock:
        if not _running:
            _running.append(StandIn(latency=latency_seconds).start())
        return Endpoint(_running[0].url, _running[0].api_key)
