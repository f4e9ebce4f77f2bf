import json

import httpx2
import openai
import pytest

from agentops.demo.standin import FAULTS, Answer, Call, StandIn
from agentops.demo.standin import server as server_module
from tests.standin.chat import ask, join

ANSWER = Answer("Looking it up.", "I should look.", [Call("look_up", {"name": "a long enough argument"})])
ARGUMENTS = json.dumps(ANSWER.calls[0].arguments)


@pytest.fixture
def faulty(serve):
    server, client = serve(lambda request: ANSWER)

    def send(fault, **options):
        server.inject(fault)
        return ask(client, **options)

    send.server, send.client = server, client
    return send


def test_refusals(faulty):
    for fault, status, text in [
        ("401", 401, "Authentication Fails"),
        ("402", 402, "Insufficient Balance"),
        ("429", 429, "concurrency limit"),
        ("429-retry-after", 429, "concurrency limit"),
        ("500", 500, "Internal"),
        ("503", 503, "too busy"),
        ("overflow", 400, "maximum context length"),
        ("moderation", 400, "Content Exists Risk"),
    ]:
        with pytest.raises(openai.APIStatusError, match=text) as raised:
            faulty(fault, stream=True)
        assert raised.value.status_code == faulty.server.requests[-1].status == status
        assert raised.value.response.headers.get("retry-after") == ("1" if fault == "429-retry-after" else None)


def test_failures_that_arrive_as_200(faulty):
    with pytest.raises(json.JSONDecodeError):
        faulty("blank-body")
    assert "900-second" in faulty("error-body").error["message"]
    assert list(faulty("blank-body", stream=True)) == list(faulty("error-body", stream=True)) == []
    with pytest.raises(openai.APIError, match="Internal"):
        join(faulty("error-event", stream=True))
    unfinished = join(faulty("no-finish", stream=True))
    assert (unfinished.finish, unfinished.usage, unfinished.calls[0][2]) == (None, None, ARGUMENTS)


def test_the_connection_drops_halfway_through_the_arguments(faulty):
    chunks = []
    with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
        chunks.extend(faulty("cut-mid-call", stream=True))
    assert join(chunks).calls[0][2] == ARGUMENTS[: len(ARGUMENTS) // 2]


def test_spoilt_replies(faulty):
    assert join(faulty("insufficient-resource", stream=True)).finish == "insufficient_system_resource"
    thought = join(faulty("reasoning-only", stream=True))
    assert (thought.reasoning, thought.content, thought.calls, thought.finish) == (ANSWER.reasoning, "", {}, "stop")
    leaked = join(faulty("leaked-markup", stream=True))
    assert (leaked.calls, leaked.finish) == ({}, "stop")
    assert "<｜DSML｜ calls>" in leaked.content
    assert not any("｜DSML｜" in (chunk.choices[0].delta.content or "") for chunk in leaked.chunks)


def test_usage_may_be_absent_or_apart(faulty):
    assert join(faulty("no-usage", stream=True)).usage is None
    *_, finish, last = faulty("separate-usage-chunk", stream=True)
    assert (finish.usage, last.choices) == (None, [])
    assert last.usage.completion_tokens > 0


def test_silence_times_out_but_keep_alives_defeat_a_read_timeout(faulty, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_STALL_SECONDS", 1)
    with pytest.raises(openai.APITimeoutError):
        faulty("silence", timeout=0.1)
    lines = list(faulty("keep-alive", stream=True, timeout=0.6).response.iter_lines())
    assert set(lines) == {": keep-alive", ""}
    assert len(lines) > 4


@pytest.mark.parametrize("stream", [True, False])
def test_each_fault_strikes_once_and_only_harmless_ones_count_as_answered(faulty, monkeypatch, stream):
    monkeypatch.setattr(server_module, "MAX_STALL_SECONDS", 0)
    faulty.server.inject(*FAULTS)
    for _ in FAULTS:
        try:
            list(ask(faulty.client, stream=stream))
        except (openai.APIError, httpx2.HTTPError, json.JSONDecodeError):
            continue
    assert join(ask(faulty.client, stream=True)).finish == "tool_calls"
    answered = [f for f, exchange in zip([*FAULTS, None], faulty.server.requests, strict=True) if exchange.answered]
    assert answered == ["no-usage", "separate-usage-chunk", None]


def test_a_misspelt_fault_is_refused():
    with pytest.raises(ValueError, match="Unknown fault '404'"):
        StandIn().inject("404")
