"""An OpenAI-compatible door to the configured endpoint. Bytes pass unchanged both ways, and are recorded afterwards.

It is plain ASGI, ahead of Django, so that a slow model holds no thread and a quick one waits for no middleware.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import httpx2

from access.errors import Refusal
from agentops.gateway import backstage, queueing
from agentops.gateway.admitting import Admitted, Turned, admit, require_room, turned
from agentops.web.bodies import Message, Receive, declared_size
from runs.clock import now
from runs.gateway.answers import Answer
from runs.gateway.recording import Exchange, record

log = logging.getLogger(__name__)
ROUTES = {"/v1/chat/completions": "POST", "/v1/models": "GET"}
MAX_BODY_BYTES = 32_000_000
# For the record; the client gets all of it.
_MOST_KEPT_BYTES = 64_000_000
_TIMEOUT = httpx2.Timeout(900, connect=10, pool=None)
_OF_ONE_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"date", b"server"}
# The caller's own credentials, and what would make the answer unreadable here.
_NOT_FORWARDED = _OF_ONE_HOP | {
    *(b"host", b"authorization", b"proxy-authorization", b"api-key", b"x-api-key", b"cookie"),
    *(b"accept-encoding", b"content-length", b"expect", b"forwarded"),
}
_NOT_RETURNED = _OF_ONE_HOP | {b"set-cookie"}
Send = Callable[[Message], Awaitable[None]]
_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, httpx2.AsyncClient] = WeakKeyDictionary()


@dataclass
class _Passing:
    status: int | None = None
    is_stream: bool = False
    kept: bytearray = field(default_factory=bytearray)
    cut: tuple[str, str] | None = None


async def gateway(scope: Message, receive: Receive, send: Send) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    try:
        if scope["path"] not in ROUTES:
            raise Turned(404, "not_found", f"AgentOps serves only {', '.join(ROUTES)} and /v1/traces here.")
        admitted = await backstage.ask(admit, headers)
        if ROUTES[scope["path"]] != scope["method"]:
            raise Turned(405, "method_not_allowed", f"{scope['path']} takes {ROUTES[scope['path']]}.")
        if (body := await _read(receive, headers)) is None:
            return
        if admitted.has_limits and scope["method"] == "POST":
            # What this caller has just spent must be on the books first.
            await backstage.in_turn(admitted.actor, require_room, admitted, body)
        passing = _Passing()
        async with queueing.place_in_line(scope["method"] == "POST") as ticket:
            if ticket:
                await _until_the_client_leaves(receive, passing, queueing.admission(ticket))
                if passing.cut:
                    return
            sent_at, began = now(), time.monotonic()
            await _until_the_client_leaves(receive, passing, _relay(scope, admitted, body, send, passing))
            latency_ms = round((time.monotonic() - began) * 1000)
    except Refusal as refusal:
        await _refuse(send, turned(refusal))
        return
    if scope["method"] == "POST":
        answer = Answer(passing.status, passing.is_stream, bytes(passing.kept), latency_ms, passing.cut)
        try:
            await backstage.in_turn(
                admitted.actor, record, admitted.actor, Exchange(admitted.run_name, body, sent_at, answer)
            )
        except Exception:
            log.exception("An exchange was passed on, and could not be recorded.")


async def _read(receive: Receive, headers: dict[str, str]) -> bytes | None:
    """None if the client left."""
    pieces, size = [], declared_size(headers.get("content-length"))
    received = 0
    while max(size, received) <= MAX_BODY_BYTES:
        if (message := await receive())["type"] != "http.request":
            return None
        pieces.append(message.get("body", b""))
        received += len(pieces[-1])
        if not message.get("more_body") and received <= MAX_BODY_BYTES:
            return b"".join(pieces)
    raise Turned(413, "too_large", f"The gateway takes requests of up to {MAX_BODY_BYTES // 1_000_000} MB.")


async def _until_the_client_leaves(receive: Receive, passing: _Passing, relay: Awaitable[None]) -> None:
    """A reply that nobody waits for is broken off, as it would be without the gateway, and so costs no more."""
    relaying, leaving = asyncio.ensure_future(relay), asyncio.ensure_future(receive())
    await asyncio.wait([relaying, leaving], return_when=asyncio.FIRST_COMPLETED)
    leaving.cancel()
    if relaying.cancel():
        passing.cut = "client_left", "The client left before the reply was finished."
        await asyncio.wait([relaying])
    else:
        relaying.result()


async def _relay(scope: Message, admitted: Admitted, body: bytes, send: Send, passing: _Passing) -> None:
    endpoint, client = admitted.endpoint, _client()
    headers = [
        (n, v)
        for n, v in scope["headers"]
        if n not in _NOT_FORWARDED and not n.startswith((b"x-agentops-", b"x-forwarded-"))
    ]
    headers += [(b"authorization", f"Bearer {endpoint.key}".encode()), (b"accept-encoding", b"identity")]
    base = httpx2.URL(endpoint.url)
    query = b"&".join(filter(None, [base.query, scope["query_string"]]))
    url = base.copy_with(path=base.path.rstrip("/") + scope["path"].removeprefix("/v1"), query=query or None)
    try:
        response = await client.send(
            httpx2.Request(
                scope["method"], url, headers=headers, content=body, extensions={"timeout": _TIMEOUT.as_dict()}
            ),
            stream=True,
        )
        try:
            await _pass_on(response, send, passing)
        finally:
            await response.aclose()
    except httpx2.HTTPError as error:
        what = "broke off" if passing.status else "cannot be reached"
        why = f"{endpoint.address} {what}: {str(error) or type(error).__name__}"
        passing.cut = "broken_stream" if passing.status else "unreachable", why
        # Once an answer has begun, returning without its end breaks the client's connection as ours was broken.
        if passing.status is None:
            await _refuse(send, Turned(502, "endpoint_unreachable", why))


async def _pass_on(response: httpx2.Response, send: Send, passing: _Passing) -> None:
    passing.status = response.status_code
    passing.is_stream = "text/event-stream" in response.headers.get("content-type", "")
    headers = [(name.lower(), value) for name, value in response.headers.raw if name.lower() not in _NOT_RETURNED]
    if passing.is_stream:
        headers.append((b"x-accel-buffering", b"no"))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    async for chunk in response.aiter_raw():
        if len(passing.kept) < _MOST_KEPT_BYTES:
            passing.kept += chunk
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body"})


def _client() -> httpx2.AsyncClient:
    if (loop := asyncio.get_running_loop()) not in _clients:
        _clients[loop] = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100))
    return _clients[loop]


async def _refuse(send: Send, refusal: Turned) -> None:
    headers: list[Any] = [(b"content-type", b"application/json"), *refusal.headers]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.body})
