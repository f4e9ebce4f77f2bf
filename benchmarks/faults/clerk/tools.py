"""Tools whose effects land at the harness's bank, and which the harness can hold just before that."""

import random
import socket
import time
from pathlib import Path


def _ask(run_inputs, method, tool, item):
    gate = Path(run_inputs["gates"]) / item
    if method == "POST" and gate.exists():
        gate.with_suffix(".reached").touch()
        while gate.exists():
            time.sleep(0.02)
    with socket.socket() as bank:
        bank.connect(("127.0.0.1", run_inputs["bank_port"]))
        bank.sendall(f"{method} /{tool}/{item} HTTP/1.0\r\n\r\n".encode())
        with bank.makefile("rb") as response:
            return int(response.read().partition(b"\r\n\r\n")[2])


def _scan(item):
    """Too large for the database, even compressed."""
    return b"\xff" + random.Random(item).randbytes(70_000)


def statement(item: str) -> bytes:
    """Fetches a scanned statement."""
    return _scan(item)


def pay(item: str, run_inputs) -> str:
    """Pays an invoice."""
    _ask(run_inputs, "POST", "pay", item)
    return f"paid {item}"


def was_paid(item, run_inputs):
    return f"paid {item}" if _ask(run_inputs, "GET", "pay", item) else None


def notify(item: str, run_inputs) -> bytes:
    """Sends a notice, and returns a scan of it. Nothing can check whether it went."""
    _ask(run_inputs, "POST", "notify", item)
    return _scan(item)
