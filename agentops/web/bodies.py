"""How large a request's body may be. Django stores a whole body before any middleware runs, so this acts earlier."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from django.conf import settings
from django.urls import reverse

from runs.ingest.limits import MAX_FILE_BYTES
from runs.ingest.live.wire import MAX_REQUEST_BYTES

# One transcript of the largest size, and the form around it.
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 100_000

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Application = Callable[[Message, Receive, Any], Awaitable[None]]


def body_limit(path: str) -> int:
    return _larger_limits().get(path, settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


@cache
def _larger_limits() -> dict[str, int]:
    limits = {"upload": MAX_UPLOAD_BYTES, "api.import_transcripts": MAX_FILE_BYTES, "traces": MAX_REQUEST_BYTES}
    return {reverse(name): limit for name, limit in limits.items()}


def declared_size(content_length: str | bytes | None) -> int:
    try:
        return int(content_length or 0)
    except ValueError:
        return 0


def limit_bodies(pages: Application) -> Application:
    """Ends an oversized body early and leaves its size in Content-Length, for `refuse_unfit_requests` to answer."""

    async def application(scope: Message, receive: Receive, send: Any) -> None:
        limit = body_limit(scope["path"])
        declared = declared_size(dict(scope["headers"]).get(b"content-length"))
        received, cut = 0, False

        async def receive_within_limit() -> Message:
            nonlocal received, cut
            if cut:
                # Django now only listens for the client to leave.
                while (message := await receive())["type"] == "http.request":
                    pass
                return message
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
                others = [header for header in scope["headers"] if header[0] != b"content-length"]
                scope["headers"] = [*others, (b"content-length", str(received).encode())]
            cut = True
            return {"type": "http.request"}

        await pages(scope, receive_within_limit, send)

    return application
