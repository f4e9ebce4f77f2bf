"""Which application answers which kind of connection."""

from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from agentops.web.bodies import limit_bodies
from agentops.web.live import connect_signals
from agentops.web.sockets import RunSocket

_run_socket: Any = RunSocket.as_asgi()
SOCKETS: list[Any] = [path("runs/<str:run_id>/live/", _run_socket, name="run-socket")]


def route(pages: Any) -> ProtocolTypeRouter:
    connect_signals()
    nobody: Any = WebsocketDenier.as_asgi()
    return ProtocolTypeRouter({"http": limit_bodies(pages), "websocket": URLRouter([*SOCKETS, re_path("", nobody)])})
