"""An MCP server of the 2025 protocol, without the SDK: it starts at once, and can break the protocol."""

import json
import os
import sys

SCHEMA = {"type": "object", "properties": {"how": {"type": "string"}}}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "old", "version": "1"}}

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    match request["method"], params.get("arguments", {}).get("how"):
        case "initialize", _:
            reply = {"result": HELLO}
        case "tools/list", _ if not params.get("cursor"):
            reply = {"result": {"tools": [{"name": "other", "inputSchema": SCHEMA}], "nextCursor": "2"}}
        case "tools/list", _:
            reply = {"result": {"tools": [{"name": "act", "inputSchema": SCHEMA}]}}
        case "tools/call", "pid":
            reply = {"result": {"content": [{"type": "text", "text": str(os.getpid())}]}}
        case "tools/call", "flood":
            while True:
                sys.stdout.write("x" * 2**20)
        case "tools/call", "internal":
            reply = {"error": {"code": -32603, "message": "Something broke"}}
        case _:
            reply = {"error": {"code": -32601, "message": "Not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
