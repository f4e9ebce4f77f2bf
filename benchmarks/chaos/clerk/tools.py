"""Tools whose effects all land at the harness's bank."""

# Not `http.client`: importing it would add a third to the start of a process, which every kill pays for.
import socket
import time

# On each side of the effect, so that kills land both before and after it. A tool outlives its killed worker by some
# milliseconds, so the first pause must be the longer.
BEFORE_SECONDS, AFTER_SECONDS = 0.02, 0.004


def _ask(run_inputs, method, path):
    time.sleep(BEFORE_SECONDS if method == "POST" else 0)
    with socket.socket() as bank:
        bank.connect(("127.0.0.1", run_inputs["bank_port"]))
        bank.sendall(f"{method} {path} HTTP/1.0\r\n\r\n".encode())
        with bank.makefile("rb") as response:
            times = int(response.read().partition(b"\r\n\r\n")[2])
    time.sleep(AFTER_SECONDS)
    return times


def statement(item: str, run_inputs) -> str:
    """Reads a statement."""
    _ask(run_inputs, "GET", f"/statement/{item}")
    return "".join(f"{item} line {n}: {n * 7919 % 1000}.00 EUR, cleared and matched\n" for n in range(40))


def register(item: str, run_inputs, idempotency_key) -> str:
    """Registers a payee."""
    _ask(run_inputs, "POST", f"/register/{item}?{idempotency_key}")
    return f"registered {item}"


def export(item: str, run_inputs) -> str:
    """Exports a file."""
    _ask(run_inputs, "POST", f"/export/{item}")
    return f"exported {item}"


def pay(item: str, run_inputs) -> str:
    """Pays an invoice."""
    _ask(run_inputs, "POST", f"/pay/{item}")
    return f"paid {item}"


def was_paid(item, run_inputs):
    return f"paid {item}" if _ask(run_inputs, "GET", f"/pay/{item}") else None


def notify(item: str, run_inputs) -> str:
    """Sends a notice."""
    _ask(run_inputs, "POST", f"/notify/{item}")
    return f"sent {item}"
