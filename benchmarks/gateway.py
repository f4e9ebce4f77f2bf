"""What the gateway adds to a request, against the openai client's own time for it. See docs/benchmarks.md."""

import json
import multiprocessing
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from typing import Any

import click
import openai

MOST_RATIO = 2
SIZES = (2, 20, 200)
# Each conversation is timed for this many requests in a row, from its size on.
REQUESTS = 5
# An agent's own work between two requests, during which the gateway records the first.
PAUSE_SECONDS = 0.02
MODEL, PIECES = "deepseek-flash", 40
WORDS = ["ledger", "invoice", "total", "month", "customer", "refund", "open", "paid", "due", "account", "credit"]


class _Instant(BaseHTTPRequestHandler):
    """An endpoint that takes no time, so that a direct request is the client's own time and one loopback hop."""

    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 1 << 16

    def do_POST(self) -> None:
        is_stream = b'"stream":true' in self.rfile.read(int(self.headers["Content-Length"]))
        pieces = [f"{time.perf_counter_ns()} "] + ["word "] * (PIECES - 1)
        end = {"model": MODEL, "usage": {"prompt_tokens": 1000, "completion_tokens": PIECES, "total_tokens": 1040}}
        if is_stream:
            chunks: list[Any] = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
            chunks.append(end | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
            body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        else:
            message = {"role": "assistant", "content": "".join(pieces)}
            body = json.dumps(end | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _endpoint() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Instant) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            process.kill()


@contextmanager
def _gateway(home: str, endpoint: str) -> Iterator[openai.OpenAI]:
    env = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
    env |= {"AGENTOPS_HOME": home, "DEEPSEEK_BASE_URL": endpoint, "AGENTOPS_API_REQUESTS_A_MINUTE": "1000000"}
    command = [sys.executable, "-m", "agentops"]
    token = subprocess.check_output(
        [*command, "token", "--role", "operator"], env=env, text=True, stderr=subprocess.DEVNULL
    ).strip()
    with subprocess.Popen([*command, "serve", "--port", "0"], env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.:]+", line)))
            yield openai.OpenAI(base_url=f"{url}/v1", api_key=token)
        finally:
            server.kill()


def _conversation(client: openai.OpenAI, size: int, stream: bool, pause: float, seed: int) -> list[float]:
    """Milliseconds for each request but the first, which brings a whole history that the gateway has never seen."""
    chance = random.Random(seed)

    def said(role: str) -> dict[str, str]:
        return {"role": role, "content": " ".join(f"{chance.choice(WORDS)} {chance.randrange(999)}" for _ in range(90))}

    messages: Any = [said("system"), *(said(("user", "assistant")[place % 2]) for place in range(size - 1))]
    times = []
    for number in range(REQUESTS + 1):
        began = time.perf_counter()
        if stream:
            chunks = client.chat.completions.create(model=MODEL, messages=messages, stream=True)
            text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        else:
            text = client.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content or ""
        times.append((time.perf_counter() - began) * 1000)
        messages += [{"role": "assistant", "content": text}, said("user")]
        time.sleep(pause if number else 0.02 + size * 0.001)
    return times[1:]


def _recorded(home: str) -> int:
    with closing(sqlite3.connect(next(Path(home).glob("*.sqlite3")), timeout=30)) as database:
        return int(database.execute("SELECT total(requests) FROM runs_gatewayday").fetchone()[0])


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=15, show_default=True, help="Conversations for each figure.")
def main(rounds: int) -> None:
    print("| Case | Messages | Direct | Through the gateway | Added, over direct | Target met |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as home, _endpoint() as endpoint, _gateway(home, endpoint) as through:
        direct, sent, missed = openai.OpenAI(base_url=endpoint, api_key="none"), 0, False
        limited = through.with_options(default_headers={"X-AgentOps-Limit-USD": "1000"})
        cases = {
            "Plain": (through, False, PAUSE_SECONDS),
            "Streamed": (through, True, PAUSE_SECONDS),
            "Under a spending limit": (limited, False, PAUSE_SECONDS),
            "With no pause": (through, False, 0.0),
        }
        for (case, (client, stream, pause)), size in product(cases.items(), SIZES):
            alone, passed = list[float](), list[float]()
            for _ in range(rounds):
                alone += _conversation(direct, size, stream, pause, sent)
                passed += _conversation(client, size, stream, pause, sent)
                sent += REQUESTS + 1
                # Recording must neither be skipped nor slow down the next direct request.
                deadline = time.monotonic() + 30
                while _recorded(home) < sent:
                    assert time.monotonic() < deadline, "an exchange was not recorded"
                    time.sleep(0.01)
            own, whole = statistics.median(alone), statistics.median(passed)
            missed |= (is_missed := (ratio := (whole - own) / own) > MOST_RATIO)
            cells = [case, size, f"{own:.1f} ms", f"{whole:.1f} ms", f"{ratio:.2f}"]
            print("|", " | ".join(map(str, [*cells, "no" if is_missed else "yes"])), "|", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
