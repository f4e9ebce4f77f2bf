"""Spans from OpenTelemetry's own SDK and exporter, over a real socket."""

import gzip
import json
import random

import httpx2
import pytest
from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from access.errors import BadInput
from access.models import Role
from runs.clock import now_ms
from runs.ingest.exporting import export_messages
from runs.ingest.importing import import_transcript
from runs.ingest.live import holding, settling, wire
from runs.ingest.live.models import HeldSpan, Trace
from runs.models import Run
from runs.record.verify import verify_run
from runs.retention.text_erasure import erase_text
from tests.support.serving import serving, token_for

SECRET = "AKIA" + "Q7ZP3M2XKD5RT4WB"


def genai(key, messages):
    def parts(message):
        if message["role"] == "tool":
            return [{"type": "tool_call_response", "id": message["id"], "response": message["text"]}]
        calls = [{"type": "tool_call", "id": message["id"], "name": "look", "arguments": {}}] if "id" in message else []
        return [{"type": "text", "content": message["text"]}, *calls]

    return {f"gen_ai.{key}.messages": json.dumps([{"role": one["role"], "parts": parts(one)} for one in messages])}


def inference(key, messages):
    found = {}
    for place, one in enumerate(messages):
        fields = {"role": one["role"], "content": one["text"]}
        if one["role"] == "tool":
            fields["tool_call_id"] = one["id"]
        elif "id" in one:
            call = {"id": one["id"], "function.name": "look", "function.arguments": "{}"}
            fields |= {f"tool_calls.0.tool_call.{name}": value for name, value in call.items()}
        found |= {f"llm.{key}_messages.{place}.message.{name}": value for name, value in fields.items()}
    return found


NAMES = {
    genai: ("gen_ai.operation.name", "invoke_agent", "chat", "execute_tool", "gen_ai.request.model"),
    inference: ("openinference.span.kind", "AGENT", "LLM", "TOOL", "llm.model_name"),
}
MORE = {
    genai: ("gen_ai.usage.input_tokens", "gen_ai.tool.call.id", "gen_ai.tool.call.result"),
    inference: ("llm.token_count.prompt", "tool_call.id", "output.value"),
}


def traced(convention=genai, result="Row"):
    """In the order that they end: model, tool, model, tool, model, root."""
    (kind, agent, model, tool, name), (tokens, call, output) = NAMES[convention], MORE[convention]
    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    span, history = provider.get_tracer("test").start_as_current_span, [{"role": "user", "text": "Count."}]
    with span("counter", attributes={kind: agent}):
        for step in (1, 2, 3):
            reply = {"role": "assistant", "text": f"Step {step}."} | ({"id": f"c{step}"} if step < 3 else {})
            said = convention("input", history) | convention("output", [reply])
            with span("model", attributes={kind: model, name: "deepseek-flash", tokens: 10**step, **said}):
                history.append(reply)
            if step < 3:
                with span("look", attributes={kind: tool, call: f"c{step}", output: f"{result} {step}"}):
                    history.append({"role": "tool", "id": f"c{step}", "text": f"{result} {step}"})
    return list(kept.get_finished_spans())


WHOLE = ["Count.", "Step 1.", "Row 1", "Step 2.", "Row 2", "Step 3."]


def texts(admin, run):
    return [one["content"] for one in json.loads(b"".join(export_messages(admin, run.uid)))]


def send(admin, spans):
    return holding.hold(admin, wire.read_spans(encode_spans(spans).SerializeToString(), wire.PROTOBUF, ""))


def after(ms):
    settling.settle_due(now_ms() + ms)
    return list(Run.objects.select_related("workspace").order_by("pk"))


def test_spans_in_any_order_encoding_and_convention_and_however_repeated_give_one_run(lab, admin):
    headers, chance = {"Authorization": f"Bearer {token_for(admin, scopes=['ingest'])}"}, random.Random(1)
    with serving() as url:
        for convention, packing in ((genai, Compression.Gzip), (inference, Compression.NoCompression)):
            exporter, spans = (
                OTLPSpanExporter(f"{url}/v1/traces", headers=headers, compression=packing),
                traced(convention),
            )
            for span in chance.sample(spans * 2, 12):
                assert exporter.export([span]) == SpanExportResult.SUCCESS
        body = gzip.compress(json.dumps(MessageToDict(encode_spans(traced()))).encode())
        as_json = headers | {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": "gzip"}
        assert httpx2.post(f"{url}/v1/traces", content=body, headers=as_json).json() == {}

    runs = after(holding.AFTER_ROOT_MS)
    assert [(texts(admin, run), run.tool_calls, run.input_tokens) for run in runs] == [(WHOLE, 2, 1110)] * 3
    original = lab.text(lab.events(runs[0], "source_file")[0].evidence)
    assert texts(admin, import_transcript(admin, "again", original.encode()).run) == WHOLE


@pytest.mark.parametrize(
    ("late", "added"),
    [([4, 5], []), ([3, 4, 5], []), ([5], []), ([1], []), ([2], ["Step 2."])],
    ids=["the end", "from a tool on", "the root", "a tool", "a step in the middle"],
)
def test_a_late_span_is_added_once_and_counted(lab, admin, late, added):
    spans = traced()
    send(admin, [span for place, span in enumerate(spans) if place not in late])
    assert bool(after(holding.AFTER_ROOT_MS)) == (5 not in late)
    after(holding.WITHOUT_ROOT_MS)
    send(admin, spans)
    (run,) = after(holding.AFTER_ROOT_MS)

    assert (run.steps, run.tool_calls, run.input_tokens, verify_run(run)) == (3, 2, 1110, None)
    assert texts(admin, run)[-1:] == added if added else texts(admin, run) == WHOLE
    assert "after the trace was recorded" in lab.text(lab.events(run, "import_finished")[-1].evidence)
    after(settling.KEPT_MS)
    send(admin, spans)
    assert (after(10**9)[0].head_seq, HeldSpan.objects.exclude(sealed=None).count()) == (run.head_seq, 0)


def test_a_sweeper_that_dies_or_is_overtaken_adds_nothing_twice(lab, admin, monkeypatch):
    spans = traced()
    for part in (spans[:2] + spans[5:], spans[2:5]):
        send(admin, part)
        with monkeypatch.context() as patched:
            patched.setattr(settling, "_mark_recorded", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                after(holding.AFTER_ROOT_MS)
        slow = Trace.objects.get()
        batch = settling._read(slow)
        after(settling.RETRY_MS)
        settling._add_late(slow, slow.run, batch) if slow.run else settling._add_first(slow, batch)
    (run,) = after(0)
    assert (texts(admin, run), len(lab.events(run, "connected"))) == (WHOLE, 1)


def test_secrets_and_erasures_reach_spans_that_wait(lab, admin):
    send(admin, traced(result=f"Quillfeather {SECRET}")[:-1])
    assert not any(b"Quill" in bytes(span.sealed) for span in HeldSpan.objects.all())
    erase_text(admin, "Quillfeather", "Asked.")
    (run,) = after(0)
    everything = " ".join(lab.text(event.evidence) for event in lab.events(run) if event.evidence)
    assert (run.steps, "Quillfeather" in everything, SECRET in everything) == (3, False, False)
    assert (bool(lab.events(run, "redacted")), HeldSpan.objects.exclude(sealed=None).count()) == (True, 0)


def test_a_trace_without_a_model_call_leaves_nothing(admin):
    send(admin, traced()[-1:])
    assert (after(holding.AFTER_ROOT_MS), after(settling.KEPT_MS), Trace.objects.count()) == ([], [], 0)


def test_refusals_name_their_cause_in_the_protocols_own_form(admin, client):
    def post(body, token, kind=wire.PROTOBUF, **headers):
        response = client.post("/v1/traces", body, kind, headers={"Authorization": f"Bearer {token}", **headers})
        message = Status.FromString(response.content).message if kind == wire.PROTOBUF else response.content.decode()
        return f"{response.status_code} {message}"

    token, sound = token_for(admin), encode_spans(traced()).SerializeToString()
    nameless = {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x"}]}]}]}
    bomb = gzip.compress(bytes(wire.MAX_REQUEST_BYTES + 1), 1)
    for said, expected in [
        (post(sound, "aot_wrong"), "401 "),
        (post(sound, token_for(admin, scopes=["read"])), "403 This token lacks the ingest scope"),
        (post(sound, token_for(admin, Role.REVIEWER)), "403 You need the operator role"),
        (post(sound, token, "text/plain"), "415 "),
        (post(sound[:-9], token), "400 The body is not an ExportTraceServiceRequest"),
        (post(sound, token, Content_Encoding="gzip"), "400 The body is not gzip"),
        (post(gzip.compress(sound)[:-9], token, Content_Encoding="gzip"), "400 The body is not one whole gzip"),
        (post(bomb, token, Content_Encoding="gzip"), "413 A request holds at most 64 MB once unpacked"),
        (post(b"\n\0" * (wire.MAX_FIELDS + 1), token), "413 A request holds at most 1,000,000 protobuf fields"),
        (post({"resourceLogs": []}, token, wire.JSON), '400 {"message": "The body has no resourceSpans'),
        (post(nameless, token, wire.JSON), '200 {"partialSuccess": {"rejectedSpans": "1"'),
    ]:
        assert said.startswith(expected)
    assert not Trace.objects.exists()


def test_a_damaged_request_is_read_or_refused():
    request, chance, refused = encode_spans(traced()), random.Random(2), 0
    for kind, body in (
        (wire.PROTOBUF, request.SerializeToString()),
        (wire.JSON, json.dumps(MessageToDict(request)).encode()),
    ):
        for _ in range(200):
            damaged = bytearray(body)
            damaged[chance.randrange(len(body))] = chance.randrange(256)
            try:
                sent = wire.read_spans(bytes(damaged), kind, "")
            except BadInput:
                refused += 1
            else:
                assert repr([wire.span_in(one.line) for one in sent]) == repr([one.span for one in sent])
    assert 0 < refused < 400
