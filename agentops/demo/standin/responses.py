"""What goes on the wire, as a value."""

import json
from dataclasses import dataclass
from typing import Literal

from agentops.demo.standin.answers import Json
from agentops.demo.standin.refusals import Refusal
from agentops.demo.standin.replies import FINGERPRINT

JSON = "application/json"
EVENT_STREAM = "text/event-stream; charset=utf-8"


@dataclass(frozen=True)
class Response:
    parts: list[bytes]
    content_type: str = JSON
    status: int = 200
    retry_after: int | None = None
    ending: Literal["clean", "dropped", "keep-alive", "silence"] = "clean"


def json_response(payload: Json, status: int = 200, retry_after: int | None = None) -> Response:
    body = json.dumps(payload | {"system_fingerprint": FINGERPRINT}).encode()
    return Response([body], JSON, status, retry_after)


def refused(refusal: Refusal) -> Response:
    return json_response(refusal.body, refusal.status, refusal.retry_after)
