"""Answers the pool's requests in a process that runs connectors."""

import json
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec
import psutil

from runs.connectors.calls import Broken, Call, Failure, reason
from runs.connectors.declared import Connector, Files, Http, Mcp, Sql
from runs.tools.child import results, runner
from runs.tools.child.attachments import Attachment

# The drivers hold a whole message or row before we see any of it, so an endless one must be stopped from outside.
# A resource limit would pass to the servers and commands that we start.
MAX_MEMORY_BYTES = 512 * 2**20
MEMORY_CHECK_SECONDS = 0.1


def serve(channel: int) -> None:
    threading.Thread(target=watch_memory, daemon=True).start()
    runner.serve(channel, answer)


def watch_memory() -> None:
    process = psutil.Process()
    while process.memory_info().rss < MAX_MEMORY_BYTES:
        time.sleep(MEMORY_CHECK_SECONDS)
    os.write(2, b"\nThe answer took more than %d MB of memory.\n" % (MAX_MEMORY_BYTES // 2**20))
    os._exit(1)


def answer(folder: str, request: dict[str, Any], announce_entry: Callable[[], None]) -> runner.Reply:
    connector: Connector = msgspec.convert(request["connector"], Connector)
    entered, attach = False, Attachment()

    def enter() -> None:
        nonlocal entered
        entered = True
        announce_entry()

    try:
        if request["action"] == "describe":
            from runs.connectors import mcp_client

            assert isinstance(connector, Mcp)
            return {"kind": "ok"}, json.dumps(mcp_client.list_tools(connector)).encode()
        result = dispatch(connector, Call(**request["call"], enter=enter, attach=attach))
        return runner.reply({"kind": "ok", **attach.fields}, result)
    except Failure as failure:
        marks = {mark: failure.verdict == mark for mark in ("passing", "in_doubt")}
        return runner.reply({"kind": "raised", **marks, **attach.fields}, results.from_text(str(failure)))
    except Exception as error:
        why = str(error) if isinstance(error, Broken) else f"{type(error).__name__}: {reason(error)}."
        return {"kind": "crashed" if entered else "not_started", "spent": True}, results.utf8(why)


def dispatch(connector: Connector, call: Call) -> results.Result:
    # Each driver is slow to import, and a process serves only one connector.
    match connector:
        case Mcp():
            from runs.connectors import mcp_client

            return mcp_client.call_tool(connector, call)
        case Http():
            from runs.connectors import http_client

            return http_client.send(connector, call)
        case Sql() if connector.sqlite:
            from runs.connectors import sqlite

            return sqlite.query(connector, call)
        case Sql():
            from runs.connectors import postgres

            return postgres.query(connector, call)
        case Files():
            from runs.connectors import files

            return files.operate(connector, call)
