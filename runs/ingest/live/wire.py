"""An OTLP export request, as protobuf or JSON, cut into one request for each span."""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from access.errors import BadInput
from runs.ingest.decoding import decode_document
from runs.ingest.fields import Fields
from runs.ingest.formats.otlp import spans_of
from runs.ingest.notes import Notes
from runs.ingest.traces.spans import Span

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# As sent, and unpacked. The Python SDK sends up to 512 spans at once, and a model's span holds its whole prompt.
MAX_REQUEST_BYTES = 64_000_000
MAX_SPANS = 10_000
MAX_FIELDS = 1_000_000
_MAX_DEPTH = 60
_IDS = re.compile("[0-9a-f]{32} [0-9a-f]{16}")
_PARENT_IS_REMOTE = 0x200
_WINDOW_BITS = {"gzip": 31, "deflate": 15}


class TooLarge(BadInput):
    def __init__(self, what: str) -> None:
        super().__init__(f"A request holds at most {what}. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE.")


@dataclass(frozen=True)
class Sent:
    span: Span
    # As the Collector would write it to a file, with its resource and its scope.
    line: bytes
    # In its own service.
    is_root: bool

    @property
    def has_ids(self) -> bool:
        return bool(_IDS.fullmatch(f"{self.span.trace_id} {self.span.span_id}"))


def read_spans(body: bytes, media_type: str, encoding: str) -> list[Sent]:
    body = _unpacked(body, encoding)
    found, size = list[Sent](), 0
    for request, values in _one_by_one(_from_protobuf(body) if media_type == PROTOBUF else _from_json(body)):
        (span,) = spans_of(Fields.of(request, f"span {len(found) + 1}"))
        ids = {"traceId": span.trace_id, "spanId": span.span_id, "parentSpanId": span.parent_id}
        values |= {name: value for name, value in ids.items() if name in values}
        line = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
        is_remote = type(flags := values.get("flags")) is int and bool(flags & _PARENT_IS_REMOTE)
        found.append(Sent(span, line + b"\n", is_remote or not span.parent_id.strip("0")))
        if len(found) > MAX_SPANS:
            raise TooLarge(f"{MAX_SPANS:,} spans")
        if (size := size + len(line)) > 2 * MAX_REQUEST_BYTES:
            raise TooLarge(f"{2 * MAX_REQUEST_BYTES // 1_000_000} MB, counting a resource once for each of its spans")
    return found


def span_in(line: bytes) -> Span:
    return next(spans_of(Fields.of(json.loads(line), "a span")))


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in _WINDOW_BITS:
        raise BadInput(f"The Content-Encoding is {encoding!r:.40}. Send gzip, deflate or none.")
    unpacker = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        unpacked = unpacker.decompress(body, MAX_REQUEST_BYTES + 1)
    except zlib.error as error:
        raise BadInput(f"The body is not {encoding}: {error}.") from None
    if len(unpacked) > MAX_REQUEST_BYTES:
        raise TooLarge(f"{MAX_REQUEST_BYTES // 1_000_000} MB once unpacked")
    if not unpacker.eof or unpacker.unused_data:
        raise BadInput(f"The body is not one whole {encoding} stream.")
    return unpacked


def _from_json(body: bytes) -> object:
    try:
        return decode_document(BytesIO(body.strip() or b"{}"), Notes()).value
    except BadInput as error:
        raise BadInput(f"The body cannot be read: {error}") from None


def _from_protobuf(body: bytes) -> object:
    try:
        _count_fields(body, 0, len(body), ExportTraceServiceRequest.DESCRIPTOR, 0, 0)
        return MessageToDict(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    except (DecodeError, IndexError):
        raise BadInput("The body is not an ExportTraceServiceRequest in protobuf.") from None


def _count_fields(data: bytes, at: int, end: int, message: Any, depth: int, count: int) -> int:
    """Before parsing, since two bytes on the wire become hundreds in memory."""
    assert isinstance(message, Descriptor)
    if depth > _MAX_DEPTH:
        raise BadInput(f"The body nests more than {_MAX_DEPTH} deep.")
    while at < end:
        if (count := count + 1) > MAX_FIELDS:
            raise TooLarge(f"{MAX_FIELDS:,} protobuf fields")
        tag, at = _varint(data, at)
        if (kind := tag & 7) in (1, 5):
            at += 8 if kind == 1 else 4
        elif kind == 0:
            _, at = _varint(data, at)
        elif kind == 2:
            size, at = _varint(data, at)
            if (field := message.fields_by_number.get(tag >> 3)) and field.message_type:
                count = _count_fields(data, at, min(at + size, end), field.message_type, depth + 1, count)
            at += size
        else:
            raise DecodeError
    return count


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return value, at + place + 1
    raise DecodeError


def _one_by_one(request: object) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each request, and the span inside it."""
    whole = Fields.of(request, "the body")
    if whole.values and not {"resourceSpans", "resource_spans"} & whole.values.keys():
        raise BadInput("The body has no resourceSpans. This address takes traces, and not logs or metrics.")
    for resource in whole.each("resourceSpans") or whole.each("resource_spans"):
        for scope in resource.each("scopeSpans") or resource.each("scope_spans"):
            for span in scope.each("spans"):
                one_scope = {"scope": scope.get("scope") or {}, "spans": [span.values]}
                one_resource = {"resource": resource.get("resource") or {}, "scopeSpans": [one_scope]}
                yield {"resourceSpans": [one_resource]}, span.values
