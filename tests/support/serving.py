"""The ASGI application on a loopback port of this process, and so on the test's own database."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from access.models import Role
from access.tokens import create_token
from agentops.asgi import application
from tests.support.agents import wait_until


@contextmanager
def serving():
    """Leaving it waits for what is still being recorded."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(application, lifespan="off", log_config=None, access_log=False))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(30)


def token_for(actor, role=Role.OPERATOR, **options):
    return create_token(actor, "a test", role, service=actor.id == "cli", **options)[1]
