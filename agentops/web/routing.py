"""Which application answers which kind of connection."""

import re
from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from agentops.gateway import proxy
from agentops.web.bodies import limit_bodies
from agentops.web.live import connect_signals
from agentops.web.sockets import RunSocket
from runs.monitoring.log_context import logged_run

_run_socket: Any = RunSocket.as_asgi()
SOCKETS: list[Any] = [path("runs/<str:run_id>/live/", _run_socket, name="run-socket")]
_RUN_IN_PATH = re.compile(r"/(run_[a-z0-9]{12})(?:/|\Z)")


def route(pages: Any) -> Any:
    connect_signals()
    nobody: Any = WebsocketDenier.as_asgi()
    limited = limit_bodies(pages)

    async def http(scope: Any, receive: Any, send: Any) -> None:
        await (proxy.gateway if scope["path"].startswith("/v1/") and scope["path"] != "/v1/traces" else limited)(
            scope, receive, send
        )

    router = ProtocolTypeRouter({"http": http, "websocket": URLRouter([*SOCKETS, re_path("", nobody)])})

    async def application(scope: Any, receive: Any, send: Any) -> None:
        # Each request has a task of its own. It is never reset, so that the server's report of a failure has it too.
        logged_run.set(found[1] if (found := _RUN_IN_PATH.search(scope.get("path", ""))) else "")
        await router(scope, receive, send)

    return application
