"""The stand-in on a loopback port."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from agentops.demo.standin.answers import Brain
from agentops.demo.standin.brains import demo_brain
from agentops.demo.standin.faults import FAULTS
from agentops.demo.standin.prompt import rough_tokens
from agentops.demo.standin.refusals import Refusal
from agentops.demo.standin.responses import Response, refused
from agentops.demo.standin.service import Exchange, Service

# How long a stalled response waits for a client that has no deadline of its own.
MAX_STALL_SECONDS = 30
_TICK_SECONDS = 0.05


class StandIn:
    def __init__(
        self,
        brain: Brain = demo_brain,
        *,
        api_key: str = "stand-in",
        latency: float = 0,
        count_tokens: Callable[[str], int] = rough_tokens,
        context_window: int = 1_048_576,
        keep_requests: bool = False,
        port: int = 0,
    ) -> None:
        self.api_key = api_key
        self.latency = latency
        self.requests: list[Exchange] = []
        self._service = Service(brain, api_key, count_tokens, context_window)
        self._keep_requests = keep_requests
        self._port = port
        self._faults: deque[str] = deque()
        self._server: _Server | None = None

    @property
    def url(self) -> str:
        if not self._port:
            raise RuntimeError("The stand-in has no address until it is started.")
        return f"http://127.0.0.1:{self._port}"

    def start(self) -> Self:
        if self._server is None:
            self._server = _Server(self._port, self._respond)
            self._port = self._server.server_address[1]
        return self

    def stop(self) -> None:
        if self._server is not None:
            self._server.stop()
            self._server = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def inject(self, *faults: str) -> None:
        """Queues one fault for each following completion request. An invalid request is refused all the same."""
        if unknown := [fault for fault in faults if fault not in FAULTS]:
            raise ValueError(f"Unknown fault {unknown[0]!r}; choose from {', '.join(FAULTS)}.")
        self._faults.extend(faults)

    def _respond(self, method: str, path: str, key: str, body: bytes) -> Response:
        route = (method, path.partition("?")[0].removeprefix("/v1"))
        if route == ("GET", "/models"):
            return self._service.list_models(key)
        if route != ("POST", "/chat/completions"):
            return refused(Refusal(f"Not found: {method} {path}", 404))
        fault = None
        with suppress(IndexError):
            fault = self._faults.popleft()
        time.sleep(self.latency)
        response, exchange = self._service.complete(key, body, fault)
        if self._keep_requests:
            self.requests.append(exchange)
        return response


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024
    timeout = 1

    def __init__(self, port: int, respond: Callable[[str, str, str, bytes], Response]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.respond = respond
        self._connections: set[socket.socket] = set()
        self._stopping = False
        self._listener = threading.Thread(target=self._listen, name="stand-in", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        while not self._stopping:
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().shutdown_request(request)

    def stop(self) -> None:
        self._stopping = True
        # A connection wakes the listener at once, where `shutdown` would wait for its next poll.
        with suppress(OSError):
            socket.create_connection(self.socket.getsockname(), self.timeout).close()
        self._listener.join()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # Clients may leave at any moment.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or "Transfer-Encoding" in self.headers:
            self.close_connection = True
            self._send(refused(Refusal("A request needs a valid Content-Length.", 411)))
            return
        body = self.rfile.read(int(length))
        if len(body) == int(length):  # Otherwise the client died while sending.
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            self._send(self.server.respond(self.command, self.path, key, body))

    do_GET = do_POST

    def _send(self, response: Response) -> None:
        if response.ending != "clean":
            self.close_connection = True
        if response.ending == "silence":
            self._stall(b"")
            return
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        if response.retry_after is not None:
            self.send_header("Retry-After", str(response.retry_after))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in response.parts)
        if response.ending == "keep-alive":
            self._stall(chunks)
        self.wfile.write(chunks if response.ending == "dropped" else chunks + b"0\r\n\r\n")

    def _stall(self, filler: bytes) -> None:
        self.connection.settimeout(_TICK_SECONDS)
        deadline = time.monotonic() + MAX_STALL_SECONDS
        while time.monotonic() < deadline:
            self.wfile.write(filler)
            with suppress(TimeoutError):
                if not self.connection.recv(1024):
                    return
