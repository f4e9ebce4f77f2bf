"""The receiving side. It books whatever it is sent, repeats too, and knows nothing of the record."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any

# A tool's name, and the item that it was called with.
Entry = tuple[str, str]


class Bank(TCPServer):
    """It serves in order of arrival, so an enquiry sees every request that a killed worker had sent before it."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Teller)
        self.port = self.server_address[1]
        # The idempotency key of each request for an entry; empty for a tool that sends none.
        self.books: dict[Entry, list[str]] = {}

    def has_booked(self, tool: str, item: str) -> bool:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as enquiry:
            enquiry.request("GET", f"/{tool}/{item}")
            return int(enquiry.getresponse().read()) > 0


class _Teller(BaseHTTPRequestHandler):
    server: Bank
    timeout = 30

    def handle(self) -> None:
        with suppress(OSError):  # Callers die at any moment.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        path, _, key = self.path.partition("?")
        _, tool, item = path.split("/")
        if self.command == "POST":
            self.server.books.setdefault((tool, item), []).append(key)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % len(self.server.books.get((tool, item), ())))

    do_GET = do_POST


@contextmanager
def open_bank() -> Iterator[Bank]:
    with Bank() as bank:
        threading.Thread(target=bank.serve_forever, args=[0.05], name="bank", daemon=True).start()
        try:
            yield bank
        finally:
            bank.shutdown()
