"""OTLP traces as JSON: one export request, a list of them, or one to a line as the Collector writes them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from access.errors import BadInput
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, dig
from runs.ingest.limits import MAX_FILE_BYTES, check_count
from runs.ingest.notes import Notes
from runs.ingest.traces.assembling import FORMAT, transcripts_of
from runs.ingest.traces.spans import Span
from runs.ingest.transcript import Transcript

__all__ = ["FORMAT", "read", "spans_of"]

HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")
DIGITS = re.compile(r"-?[0-9]{1,20}")


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(dig(one, "resourceSpans") or dig(one, "resource_spans") for one in document.head):
        return []
    spans: list[Span] = []
    size = 0
    for batch in document.records():
        for span in spans_of(batch):
            spans.append(span)
            size += sum(len(key) + len(str(value)) for key, value in span.attributes.items())
        # Spans come in any order, so all of them are held at once.
        check_count(len(spans), "spans")
        check_count(size, "characters of attributes", MAX_FILE_BYTES)
    if transcripts := transcripts_of(spans, notes):
        return transcripts
    raise BadInput("it is a trace, but none of its spans is a model call by the GenAI or OpenInference conventions.")


def spans_of(request: Fields) -> Iterator[Span]:
    """`request` is an ExportTraceServiceRequest. Protobuf's own JSON, with ids in base64, is read too."""
    for resource in request.each(_key(request, "resourceSpans")):
        for scope in resource.each(_key(resource, "scopeSpans")):
            for span in scope.each("spans"):
                yield Span(
                    trace_id=_hex(span.text(_key(span, "traceId"))),
                    span_id=_hex(span.text(_key(span, "spanId"))),
                    parent_id=_hex(span.text(_key(span, "parentSpanId"))),
                    name=span.text("name"),
                    start_ns=_integer(span.get(_key(span, "startTimeUnixNano"))),
                    end_ns=_integer(span.get(_key(span, "endTimeUnixNano"))),
                    attributes=_pairs(span.each("attributes")),
                    failed=dig(span.values, "status", "code") in (2, "STATUS_CODE_ERROR"),
                    events=[(event.text("name"), _pairs(event.each("attributes"))) for event in span.each("events")],
                )


def _key(fields: Fields, camel: str) -> str:
    return camel if camel in fields.values else re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", camel)


def _hex(identifier: str) -> str:
    if not HEX_ID.fullmatch(identifier):
        with suppress(ValueError):
            if len(decoded := base64.b64decode(identifier, validate=True)) in (8, 16):
                return decoded.hex()
    return identifier.lower()


def _integer(value: object) -> int:
    return int(str(value)) if DIGITS.fullmatch(str(value)) else 0


def _pairs(pairs: list[Fields]) -> dict[str, Any]:
    return {pair.text("key"): _value(pair.inner("value")) for pair in pairs}


def _value(holder: Fields) -> Any:
    kind = next(iter(holder.values), "")
    if kind.startswith("array"):
        return [_value(item) for item in holder.inner(kind).each("values")]
    if kind.startswith("kvlist"):
        return _pairs(holder.inner(kind).each("values"))
    return _integer(holder.get(kind)) if kind.startswith("int") else holder.get(kind)
