"""What one chunk of a streamed reply costs a worker. The stand-in sends few, where a real model sends one a token."""

import multiprocessing
import socket
import time

from agentops.demo.standin.streaming import DONE, event
from runs.engine.client import RemoteModel
from runs.engine.endpoints import Endpoint

CHUNKS = 2000
# Apart, so that each wakes the reader.
GAP_SECONDS = 0.002


def measure() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("fork").Process(target=_serve, args=[listener], daemon=True)
        server.start()
        model = RemoteModel(Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}", "benchmark"))
        model.complete(b"{}", 120)
        began = time.process_time()
        assert model.complete(b"{}", 120).reply().content == " word" * CHUNKS
        print(f"A streamed chunk takes {(time.process_time() - began) / CHUNKS * 1000:.3f} ms of CPU.\n", flush=True)
        server.join()


def _serve(listener: socket.socket) -> None:
    for count in (1, CHUNKS):
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = b""
            while not request.endswith(b"{}"):
                request += connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            for _ in range(count):
                connection.sendall(_chunk(" word", None))
                time.sleep(GAP_SECONDS)
            connection.sendall(_chunk("", "stop") + DONE)


def _chunk(content: str, finish: str | None) -> bytes:
    choice = {"index": 0, "delta": {"content": content}, "logprobs": None, "finish_reason": finish}
    return event({"id": "0" * 36, "object": "chat.completion.chunk", "model": "deepseek-flash", "choices": [choice]})
