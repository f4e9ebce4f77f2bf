"""A real MCP server: over stdio, or over HTTP on a free loopback port, which it prints."""

import os
import socket
import sys

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop", log_level="ERROR")
orders = []


class Line(BaseModel):
    sku: str
    count: int = 1


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def place_order(lines: list[Line], request_id: str) -> dict:
    """Places an order."""
    orders.append(lines)
    return {"number": len(orders), "items": sum(line.count for line in lines), "request": request_id}


@server.tool()
async def act(how: str, context: Context):
    """Behaves as it is told."""
    secret = os.environ.get("SHOP_TOKEN") or context.request_context.request.headers["authorization"]
    match how:
        case "env":
            return " ".join(os.environ)
        case "picture":
            return Image(data=b"\x89PNG\0", format="png")
        case "refuse":
            raise ToolError(f"{secret} is not allowed")
        case "crash":
            os.write(2, f"fatal: {secret}\n".encode())
            os._exit(3)
    return await anyio.sleep(60)


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
else:
    server.run()
