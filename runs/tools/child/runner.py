"""Answers the pool's requests, one at a time, until the channel closes."""

from __future__ import annotations

import functools
import inspect
import io
import json
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from . import failures, results, wire
from .attachments import Attachment
from .loading import import_from_folder_first, load_function
from .signatures import Signature, bind_as_sent, require_fit

Reply = tuple[dict[str, Any], bytes]
Answerer = Callable[[str, dict[str, Any], Callable[[], None]], Reply]


def serve(channel: int, answerer: Answerer | None = None) -> None:
    """Without an `answerer`, it runs the agent's own functions."""
    os.set_inheritable(channel, False)
    output = os.dup(1)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    folder = os.path.realpath(".")
    if answerer is None:
        import_from_folder_first(folder)
    runner = os.getpid()

    def announce_entry() -> None:
        os.write(channel, wire.ENTERED)

    with os.fdopen(channel, "rb") as requests, os.fdopen(channel, "wb", closefd=False) as replies:
        for line in requests:
            os.write(output, wire.CALL_MARK)
            os.chdir(folder)
            fields, body = (answerer or answer)(folder, json.loads(line), announce_entry)
            if os.getpid() != runner:
                # The tool forked and both sides returned; only one may answer.
                os._exit(0)
            header = json.dumps(fields).encode()
            replies.write(wire.LENGTHS.pack(len(header), len(body)) + header)
            replies.write(body)
            replies.flush()
            del body


def answer(folder: str, request: dict[str, Any], announce_entry: Callable[[], None]) -> Reply:
    if request["action"] == "greet":
        return {"kind": "ok"}, b""
    if request["action"] == "describe":
        return describe(folder, request)
    return call(folder, request, announce_entry)


@functools.cache
def signature_of(folder: str, source: str) -> Signature:
    return Signature(load_function(folder, source))


def describe(folder: str, request: dict[str, Any]) -> Reply:
    key = "python"
    described: dict[str, Any] = {}
    names = request["names"]
    try:
        if request[key]:
            tool = signature_of(folder, request[key])
            takes_key = any(parameter.name == "idempotency_key" for parameter in tool.parameters)
            described = {"description": tool.description, "parameters": tool.schema, "takes_key": takes_key}
            names = list(tool.schema["properties"])
        key = "check"
        if request[key]:
            require_fit(load_function(folder, request[key]), names)
        return {"kind": "ok"}, json.dumps(described).encode()
    except BaseException as error:
        return {"kind": "not_started", "key": key}, results.utf8(failures.why_unusable(error, folder))


def call(folder: str, request: dict[str, Any], announce_entry: Callable[[], None]) -> Reply:
    checking = request["action"] == "check"
    try:
        tool = signature_of(folder, request["python"]) if request["python"] else None
        function = tool.function if tool and not checking else load_function(folder, request["check"])
    except BaseException as error:
        return {"kind": "not_started"}, results.utf8(failures.why_unusable(error, folder))
    attach = Attachment()
    try:
        bind = tool.bind if tool else bind_as_sent
        positional, named = bind(function, request["arguments"], {**request["context"], "attach": attach})
        announce_entry()
        value = run_to_end(function(*positional, **named))
        if checking and value is False:
            # Reading False either way could lose a payment or repeat it.
            raise TypeError("a check returns None if the effect did not happen, else the result; this returned False")
    except BaseException as error:
        marks = {mark: failures.is_marked(error, mark) for mark in ("passing", "in_doubt")}
        fields = {"kind": "raised", "trace": failures.trace(error, folder), **marks, **attach.fields}
        return reply(fields, results.from_text(failures.headline(error)))
    if checking and value is None:
        return {"kind": "absent"}, b""
    return reply({"kind": "ok", **attach.fields}, results.encode(value))


def reply(fields: dict[str, Any], result: results.Result) -> Reply:
    described = {"media_type": result.media_type, "file_name": result.file_name, "full_size": result.full_size}
    return {**fields, **described}, result.content


def run_to_end(value: Any) -> Any:
    """A coroutine or generator has not done its work yet when the function returns it."""
    if inspect.isasyncgen(value):
        value = collect(value)
    if inspect.isawaitable(value):
        value = event_loop()(value)
    return list(value) if inspect.isgenerator(value) else value


async def collect(items: Any) -> list[Any]:
    return [item async for item in items]


@functools.cache
def event_loop() -> Callable[[Awaitable[Any]], Any]:
    """One loop for the life of the process, as a client kept between calls is tied to its loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop.run_until_complete
