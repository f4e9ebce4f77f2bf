"""Downloads. Under ASGI, Django would gather a synchronous stream in memory before sending any of it."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from access.transactions import give_back_connection
from evidence.clearance import read_later

CSV = "text/csv; charset=utf-8"


def stream_for(request: HttpRequest, chunks: Iterator[bytes]) -> Iterator[bytes] | AsyncIterator[bytes]:
    chunks = read_later(chunks, request.path)
    return _one_at_a_time(chunks) if isinstance(request, ASGIRequest) else chunks


async def _one_at_a_time(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    take = sync_to_async(lambda: next(chunks, None))
    while (chunk := await take()) is not None:
        yield chunk


def export(request: HttpRequest, chunks: Iterator[bytes], name: str, content_type: str = CSV) -> StreamingHttpResponse:
    """For a table of ours that is read from the database while it is sent."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    chunks = _between_queries(chunks)
    return StreamingHttpResponse(stream_for(request, chunks), content_type=content_type, headers=headers)


def _between_queries(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        # A slow download must not hold one of the pool's connections.
        give_back_connection()
        yield chunk


def attachment(request: HttpRequest, chunks: Iterator[bytes], size: int, name: str) -> StreamingHttpResponse:
    """Never of the content's own type, so that no browser renders it."""
    # A slow download must not hold one of the pool's connections.
    give_back_connection()
    headers = {"Content-Length": str(size), "Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(stream_for(request, chunks), content_type="application/octet-stream", headers=headers)


def spooled_attachment(request: HttpRequest, write: Callable[[IO[bytes]], object], name: str) -> StreamingHttpResponse:
    """Written out first, so that a refusal half way is an error page and not a short file."""
    with ExitStack() as stack:
        write(file := stack.enter_context(TemporaryFile()))
        stack.pop_all()
    return attachment(request, _drained(file), file.seek(0, SEEK_END), name)


def _drained(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 18):
            yield chunk
