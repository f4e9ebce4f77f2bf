"""OTLP over HTTP. Answers and refusals are the protocol's own, in the encoding that the request has."""

from django.contrib.auth.decorators import login_not_required
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from access.errors import BadInput, Denied
from access.models import Role
from agentops.api import limiting
from agentops.api.views import bearer
from runs.ingest.live.holding import hold
from runs.ingest.live.wire import JSON, MAX_REQUEST_BYTES, PROTOBUF, TooLarge, read_spans

BAD_IDS = "A span needs a trace id of 16 bytes and a span id of 8."


@csrf_exempt
@login_not_required
def take_traces(request: HttpRequest) -> HttpResponse:
    def refused(status: int, message: str, **headers: str) -> HttpResponse:
        return _answer(request, status, Status(message=message.encode(errors="replace")), headers)

    try:
        actor = bearer(request.headers.get("Authorization", ""))
    except Denied as refusal:
        return refused(401, str(refusal), WWW_Authenticate="Bearer")
    if request.method != "POST":
        return refused(405, "Traces are sent by POST.", Allow="POST")
    if request.content_type not in (PROTOBUF, JSON):
        return refused(415, f"The Content-Type is {PROTOBUF} or {JSON}.")
    if wait := limiting.seconds_to_wait(actor):
        return refused(429, f"This token has made too many requests. Try again in {wait} s.", Retry_After=str(wait))
    try:
        actor.require_scope("ingest")
        actor.require(Role.OPERATOR, "send traces")
        encoding = request.headers.get("Content-Encoding", "").lower()
        rejected = hold(actor, read_spans(request.read(MAX_REQUEST_BYTES), request.content_type, encoding))
    except (BadInput, Denied) as refusal:
        return refused(403 if isinstance(refusal, Denied) else 413 if type(refusal) is TooLarge else 400, str(refusal))
    except OperationalError:
        # An exporter tries again after this status, and not after a 500.
        return refused(503, "The database cannot be reached.", Retry_After="5")
    partly = ExportTracePartialSuccess(rejected_spans=rejected, error_message=BAD_IDS) if rejected else None
    return _answer(request, 200, ExportTraceServiceResponse(partial_success=partly), {})


def _answer(request: HttpRequest, status: int, message: Message, headers: dict[str, str]) -> HttpResponse:
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if request.content_type == PROTOBUF:
        return HttpResponse(message.SerializeToString(), PROTOBUF, status, headers=headers)
    return JsonResponse(MessageToDict(message), status=status, headers=headers)
