"""Which application answers which kind of connection."""

from typing import Any

from channels.routing import ProtocolTypeRouter

from agentops.web.bodies import limit_bodies
from agentops.web.live import connect_signals


def route(pages: Any) -> ProtocolTypeRouter:
    connect_signals()
    return ProtocolTypeRouter({"http": limit_bodies(pages)})
