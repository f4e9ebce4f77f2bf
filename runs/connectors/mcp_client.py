"""One session with an MCP server, kept for the life of this process."""

import atexit
import base64
import contextlib
import json
import logging
import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from runs.connectors.calls import Broken, Call, Failure, reason, verdict_on_status
from runs.connectors.declared import Mcp
from runs.connectors.variables import filled
from runs.tools.child import results
from runs.tools.child.wire import MAX_BODY_BYTES

CONNECT_SECONDS = 10
PROBE_SECONDS = 5
MAX_PAGES = 100
# The server turned the request down before running anything.
REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

_sessions: dict[str, "Session"] = {}


class Session:
    """The SDK is asynchronous. Its loop has a thread of its own, so that the server is heard between calls too."""

    def __init__(self, server: Mcp) -> None:
        # The SDK logs whole each line that it cannot parse, which would bury the server's own last words.
        logging.disable(logging.CRITICAL)
        self.server = server
        # Of the latest POST, if it failed: the SDK reports every HTTP error alike.
        self.status: int | None = None
        stack = contextlib.ExitStack()
        self.portal = stack.enter_context(start_blocking_portal())
        try:
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(self._connected()))
        except Exception as error:
            raise self.broken("could not be started" if server.command else "could not be reached", error) from None
        atexit.register(stack.close)

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        server = self.server
        async with contextlib.AsyncExitStack() as stack:
            if server.command:
                env = {name: filled(value) for name, value in server.env.items()}
                start = StdioServerParameters(command=filled(server.command), args=[*map(filled, server.args)], env=env)
                transport = stdio_client(start, sys.stderr)
            else:
                http = httpx2.AsyncClient(
                    headers={name: filled(value) for name, value in server.headers.items()},
                    timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                    event_hooks={"response": [self._note_status]},
                )
                transport = streamable_http_client(
                    filled(server.url),
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=MAX_BODY_BYTES,
                    keep_open_on_network_error=True,
                )
            # A result that breaks the server's own output schema still tells of an effect that happened.
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code if response.is_error else None

    async def probe(self) -> None:
        with anyio.fail_after(PROBE_SECONDS):
            await self.client.list_tools()

    def why(self, error: BaseException) -> str:
        return f"{reason(error)} (HTTP {self.status})" if self.status else reason(error)

    def broken(self, what: str, error: BaseException) -> Broken:
        return Broken(f"The MCP server {self.server.name} {what}: {self.why(error)}.")


def session_with(server: Mcp) -> Session:
    if session := _sessions.get(server.name):
        # A server that went away while idle must be found out before the call, or the call would be in doubt.
        try:
            session.portal.call(session.probe)
        except Exception as error:
            raise session.broken("no longer answers", error) from None
        return session
    return _sessions.setdefault(server.name, Session(server))


def list_tools(server: Mcp) -> dict[str, dict[str, Any]]:
    session, cursor = session_with(server), None
    tools: dict[str, dict[str, Any]] = {}
    for _ in range(MAX_PAGES):
        try:
            page = session.portal.call(partial(session.client.list_tools, cursor=cursor))
        except Exception as error:
            raise session.broken("did not list its tools", error) from None
        for tool in page.tools:
            tools[tool.name] = {"description": tool.description or tool.title or "", "schema": tool.input_schema}
        if not (cursor := page.next_cursor):
            break
    return tools


def call_tool(server: Mcp, call: Call) -> results.Result:
    key = {server.idempotency_argument: call.idempotency_key} if server.idempotency_argument else {}
    arguments = call.arguments | key
    try:
        json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Failure("The arguments hold half of a surrogate pair, which cannot be sent.") from None
    session = session_with(server)
    call.enter()
    try:
        answer = session.portal.call(session.client.call_tool, server.tool, arguments)
    except ConnectionClosedError as error:
        raise session.broken("went away during the call", error) from None
    except MCPError as error:
        message = f"The MCP server {server.name} answered with an error: {session.why(error)}."
        if isinstance(error, SessionNotFoundError):
            raise Failure(message, "passing") from None
        if error.code in REFUSALS:
            raise Failure(message) from None
        raise Failure(message, verdict_on_status(session.status or 500, call)) from None
    result = result_of(answer)
    if answer.is_error:
        raise Failure(result.content.decode(errors="replace") or "The tool failed, and its server gave no reason.")
    return result


def result_of(answer: types.CallToolResult) -> results.Result:
    parts = [block.resource if isinstance(block, types.EmbeddedResource) else block for block in answer.content]
    texts = [part.text for part in parts if isinstance(part, types.TextContent | types.TextResourceContents)]
    if len(texts) == len(parts):
        if answer.structured_content is not None and not _says_it_all(texts, answer.structured_content):
            both = {"text": "\n".join(texts), "data": answer.structured_content}
            return results.from_json(both if len(texts) == 1 else answer.structured_content)
        text = "\n".join(texts)
        return results.from_bytes(results.utf8(text), results.JSON if _json_in(text) is not None else results.TEXT)
    with contextlib.suppress(ValueError):
        match parts:
            case [
                types.ImageContent(data=data) | types.AudioContent(data=data) | types.BlobResourceContents(blob=data)
            ]:
                media_type = getattr(parts[0], "mime_type", None)
                return results.from_bytes(base64.b64decode(data), results.media_type_in(media_type or results.BINARY))
    return results.from_json([part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts])


def _says_it_all(texts: list[str], structured: Any) -> bool:
    """Servers are asked to repeat structured content as text. Some wrap a plain value, and some give only a remark."""
    if len(texts) != 1:
        return False
    same = [texts[0], _json_in(texts[0])]
    wrapped = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    return any(value in same for value in (structured, *wrapped))


def _json_in(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
