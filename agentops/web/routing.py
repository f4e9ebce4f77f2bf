"""Which application answers which kind of connection."""

from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from agentops.gateway import proxy
from agentops.web.bodies import limit_bodies
from agentops.web.live import connect_signals
from agentops.web.sockets import RunSocket

_run_socket: Any = RunSocket.as_asgi()
SOCKETS: list[Any] = [path("runs/<str:run_id>/live/", _run_socket, name="run-socket")]


def route(pages: Any) -> ProtocolTypeRouter:
    connect_signals()
    nobody: Any = WebsocketDenier.as_asgi()
    limited = limit_bodies(pages)

    async def http(scope: Any, receive: Any, send: Any) -> None:
        await (proxy.gateway if scope["path"].startswith("/v1/") and scope["path"] != "/v1/traces" else limited)(
            scope, receive, send
        )

    return ProtocolTypeRouter({"http": http, "websocket": URLRouter([*SOCKETS, re_path("", nobody)])})
